#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/scratch.hpp"
#include "host/facts.hpp"
#include "supervise/extension.hpp"
#include "workspace/copy/copy.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// Returns the paths in the workspace that a run with these facts may not see.
Paths hidden_in_workspace(const HostFacts& facts);

// Rewrites the grants so that each place where the workspace would show has a grant whose source
// lies in it, and drops those that the copy makes needless. plan/copy_views.cpp does the rest.
void fit_grants_to_copy(HostFacts& facts);

// Returns the workspace's paths, by any of its names, that grants or private folders are put on.
Paths mount_points_in_workspace(const HostFacts& facts);

// A copy of the workspace, in a scratch folder that goes with this object.
class WorkspaceCopy {
 public:
  struct Options {
    bool may_layer = true;  // only the native backend mounts overlays
    // An ordinary user's overlay needs its renames watched, and a signal can fail a watched call
    // with EINTR. A caller that cannot accept that gets a real copy instead.
    bool may_watch_renames = true;
    bool may_layer_workspace = true;  // if not, only other folders get overlays
    Paths left_out;
    std::optional<HostPath> source;  // to copy in place of the workspace
  };
  WorkspaceCopy(const HostFacts& facts, Options options);

  TreeCopy& tree() { return *tree_; }
  const TreeCopy& tree() const { return *tree_; }
  ScratchFolder& scratch() { return scratch_; }
  const std::string& layers() const { return layers_; }
  // Tells whether other folders can have overlays that write to layers().
  bool has_layers() const { return has_layers_; }

  // Makes a run use it. The run needs the extensions too.
  std::vector<std::unique_ptr<Extension>> lend(HostFacts& facts) const;

 private:
  bool lacks(const std::string& path) const;
  void add_what_is_written(const HostFacts& facts);
  void fit(HostFacts& facts) const;

  ScratchFolder scratch_;
  std::string workspace_, layers_;
  bool has_layers_ = false, watches_renames_ = false;
  std::optional<TreeCopy> tree_;
  Paths added_;  // from the workspace, though the source lacks them or they were left out
};

}  // namespace cordon
