#pragma once

#include <vector>

#include "base/error.hpp"
#include "host/facts.hpp"

// Facts about a Linux kernel.
namespace cordon {

// Returns 0 if the kernel has no Landlock.
int landlock_abi();

bool holds_capability(int capability);
bool holds_sys_admin();

// This is added to the fix wherever namespaces cannot be had.
inline constexpr const char* kOrLandlock =
    "; or use --backend landlock, which needs no namespaces and isolates less";

// Says why a user namespace could not be made or used, and which commands fix that.
Refusal user_namespace_refusal(int error);

// What a command with the host's uid 0 has to be kept away from.
struct RootExposure {
  std::vector<HostPath> mounts;        // mount points, apart from "/"
  std::vector<HostPath> proc_entries;  // at the top of /proc, apart from processes and symlinks
  std::vector<HostPath> proc_secrets;  // beneath /proc, what only root may read
};
RootExposure find_root_exposure();

}  // namespace cordon
