#pragma once

#include <map>
#include <string>

#include "backend/backend.hpp"
#include "confine/host_rules.hpp"

namespace cordon {

// A plan for a sandbox with mounts, put in terms of the host's own tree.
struct LandlockPlan {
  Plan plan;  // with the folders in its environment and `missing` made to fit
  HostRules rules;
  Strings masks;
  // What to put in the scratch folder, so that toolchains find their parts beneath $HOME.
  std::map<std::string, std::string> links, files;
};

// The command's home and temporary folder, beneath the scratch folder.
inline constexpr const char* kScratchHome = "home";
inline constexpr const char* kScratchTemp = "tmp";

// Refuses what was asked for by name and cannot be done with Landlock of this version.
LandlockPlan translate_for_landlock(Plan plan, const Job& job, int abi, const std::string& scratch);

}  // namespace cordon
