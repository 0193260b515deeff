#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "policy/policy.hpp"

// A ceiling is the most that any policy may ask for. Nothing here touches the file system.
namespace cordon {

struct Ceiling {
  std::string origin;  // for messages
  Policy most;
  // Each of these is a limit only if it is set.
  std::optional<Strings> toolchains, cgroup_parents;
  std::optional<std::vector<uint64_t>> keep_fds;
};

// Reads it as written: `extends` is not followed, and paths stay relative.
Ceiling read_ceiling(const JsonInput& document, std::string origin);

// Returns the request with the ceilings' masks, and with their limits and choices where it has
// none.
Policy under_ceilings(const Policy& request, std::span<const Ceiling> ceilings);

// Refuses a resolved policy that is beyond the ceiling. The paths of both are absolute and free of
// symlinks. `guarded` are the paths that a grant of a folder above them does not open.
void check_ceiling(const Policy& policy, const Ceiling& ceiling, const Strings& guarded);

// `field` is what the ceiling would need to allow `what`.
[[noreturn]] void refuse_beyond(const Ceiling& ceiling, std::string_view what,
                                std::string_view field);

}  // namespace cordon
