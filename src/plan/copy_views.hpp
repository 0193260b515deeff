#pragma once

#include "host/facts.hpp"
#include "plan/plan.hpp"

namespace cordon {

// Where the workspace is a copy, makes each grant of a part of it show that part of the copy.
void show_copy_in_grants(const HostFacts& facts, std::vector<Rule>& steps);

}  // namespace cordon
