#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/scratch.hpp"
#include "host/facts.hpp"
#include "supervise/extension.hpp"
#include "workspace/copy/copy.hpp"

namespace cordon {

// The paths in the workspace that a run with these facts may not see.
Paths hidden_in_workspace(const HostFacts& facts);

// A copy of the workspace, in a scratch folder that goes with this object.
class WorkspaceCopy {
 public:
  struct Options {
    bool may_layer = true;      // only the native backend mounts overlays
    bool suits_overlay = true;  // false where the caller has looked deeper, and knows better
    Paths left_out;
    std::optional<HostPath> source;  // to copy in place of the workspace
  };
  WorkspaceCopy(const HostFacts& facts, Options options);

  Copy& tree() { return *tree_; }
  const Copy& tree() const { return *tree_; }
  ScratchFolder& scratch() { return scratch_; }
  const std::string& layers() const { return layers_; }
  // Whether other folders can have overlays that write to layers().
  bool has_layers() const { return has_layers_; }
  // Then a signal can interrupt a rename, which it never could in a real copy.
  bool watches_renames() const { return watches_renames_; }

  // Makes a run use it. The run needs the extensions too.
  std::vector<std::unique_ptr<Extension>> lend(HostFacts& facts) const;

 private:
  bool lacks(const std::string& path) const;
  void add_what_is_written(const HostFacts& facts);
  void fit(HostFacts& facts) const;

  ScratchFolder scratch_;
  std::string workspace_, layers_;
  bool has_layers_ = false, watches_renames_ = false;
  std::optional<Copy> tree_;
  Paths added_;  // from the workspace, though the source lacks them or they were left out
};

}  // namespace cordon
