#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/companion.hpp"

namespace cordon {

// The kernel drops a mount whose mount point is replaced from outside its namespace, as an editor's
// save does. This ends the run when that, or a rename, takes a mask or a read-only guard away.
// None where the sandbox has only the mount over .git, which nobody replaces.
std::unique_ptr<Companion> make_guard_watch(const Policy& policy, const HostFacts& facts);

}  // namespace cordon
