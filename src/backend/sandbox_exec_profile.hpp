#pragma once

#include <string>

#include "backend/backend.hpp"

namespace cordon {

// A plan for a sandbox with mounts, as a profile for macOS's sandbox over the host's own tree.
struct Profile {
  Strings rules;  // of those that match, the last decides
  Plan plan;      // with its environment, its first folder and `missing` made to fit
  Strings masks;
};

// The command's home and temporary folder, beneath the run's scratch folder.
inline constexpr const char* kProfileHome = "home";
inline constexpr const char* kProfileTemp = "tmp";

// Refuses what a profile cannot enforce. `scratch` is free of symlinks.
Profile make_profile(const Job& job, const std::string& scratch);

}  // namespace cordon
