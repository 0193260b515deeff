#pragma once

#include "backend/relocation.hpp"

namespace cordon {

// These places belong to one run. The paths are free of symlinks.
struct RunPlaces {
  std::string scratch;
  // Apple's libraries ignore TMPDIR. They use a folder of this name in each of `user_folders`.
  std::string own_name;
  Strings user_folders;
  std::string proxy_port;  // empty if the run has no proxy
};

// This holds a plan's rules as a profile for macOS's sandbox.
struct Profile {
  Plan plan;  // its environment, start folder and `missing` are this backend's
  Relocation relocation;
  Strings rules;
  Strings masks;
};

// Refuses what a policy asks for by name and no profile can enforce.
void refuse_the_unenforceable(const Job& job);
// Call refuse_the_unenforceable() first. This refuses only paths that a profile cannot express.
Profile make_profile(const Job& job, const RunPlaces& places);

}  // namespace cordon
