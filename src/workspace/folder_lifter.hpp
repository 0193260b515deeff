#pragma once

#include <string>

#include "supervise/companion.hpp"
#include "workspace/copy.hpp"

namespace cordon {

// An unprivileged overlay answers EXDEV to renaming a folder of its lower layer. This watches
// renames, and first rebuilds such a folder in the upper layer. The kernel still decides each call.
class FolderLifter : public Companion {
 public:
  FolderLifter(const Copy& copy, std::string workspace)
      : copy_(copy), workspace_(std::move(workspace)) {}

  void amend(Plan& plan) override;
  void attach(const BuiltSandbox& sandbox) override { init_ = sandbox.init; }
  void on_call(const WatchedCall& call) override;

 private:
  bool is_own_mount(uint64_t id) const;
  void lift_source(const WatchedCall& call, int from, size_t path_argument) const;

  const Copy& copy_;
  std::string workspace_;
  pid_t init_ = 0;
  Paths fixed_;  // mount points, and the folders above them
};

}  // namespace cordon
