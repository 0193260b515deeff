#pragma once

#include <string>

#include "backend/landlock/host_rules.hpp"
#include "backend/relocation.hpp"

namespace cordon {

// A plan for a sandbox with mounts, put in terms of the host's own tree.
struct LandlockPlan {
  Plan plan;  // with the folders in its environment and `missing` made to fit
  Relocation relocation;
  HostRules rules;
  Strings masks;
};

// Refuses what was asked for by name and cannot be done with Landlock of this version.
LandlockPlan translate_for_landlock(Plan plan, const Job& job, int abi, const std::string& scratch);

}  // namespace cordon
