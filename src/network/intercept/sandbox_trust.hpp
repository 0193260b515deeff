#pragma once

#include "host/facts.hpp"
#include "plan/plan.hpp"

namespace cordon {

// Makes the programs in a sandbox trust one more authority, as well as those that they would have.
// It replaces the host's stores of certificates where they show, and sets the variables that name
// one. `certificate` is in DER.
void add_trust(std::string_view certificate, const Policy::Environment& given,
               const HostFacts& facts, Plan& plan);

}  // namespace cordon
