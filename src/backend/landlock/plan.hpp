#pragma once

#include "backend/landlock/host_rules.hpp"
#include "backend/relocation.hpp"

namespace cordon {

// This holds a plan's rules as Landlock rules on the host's own tree.
struct LandlockPlan {
  Plan plan;  // its environment, start folder and `missing` are this backend's
  Relocation relocation;
  HostRules rules;
  Strings masks;
};

// Refuses what the policy asks for and this version of Landlock cannot enforce. A default
// protection that it cannot give goes into `missing` instead.
LandlockPlan translate_for_landlock(Plan plan, const Job& job, int abi, const std::string& scratch);

}  // namespace cordon
