#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// Says after a run what git could not read or write, and what would allow it. The command's exit
// status does not tell: `git push -u` and many scripts carry on after such an error.
std::unique_ptr<Extension> make_git_hints(const Policy& policy, const HostFacts& facts);

}  // namespace cordon
