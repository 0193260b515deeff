#pragma once

#include <string>

#include "backend/relocation.hpp"

namespace cordon {

// What belongs to one run. Paths are free of symlinks.
struct RunPlaces {
  std::string scratch;
  // Apple's libraries ignore TMPDIR. They use a folder of this name in each of `user_folders`.
  std::string own_name;
  Strings user_folders;
  std::string proxy_port;  // empty: there is no way out
};

// A plan for a sandbox with mounts, as a profile for macOS's sandbox over the host's own tree.
struct Profile {
  Plan plan;  // with its environment, its first folder and `missing` made to fit
  Relocation relocation;
  Strings rules;
  Strings masks;
};

// Refuses what a policy asks for by name and no profile can enforce.
void refuse_the_unenforceable(const Job& job);
// For a job that has passed that. It may yet refuse a path.
Profile make_profile(const Job& job, const RunPlaces& places);

}  // namespace cordon
