#pragma once

#include <string>

#include "base/json.hpp"
#include "policy/policy.hpp"
#include "policy/receipt.hpp"

namespace cordon {

// read_policy reads it back to an equal policy. Unset fields are left out.
Json to_json(const Policy& policy);
std::string policy_text(const Policy& policy);
// Returns "sha256:..." of the policy's compact JSON.
std::string policy_digest(const Policy& policy);

Json to_json(const Outcome& outcome);
Json to_json(const Enforced& enforced);
Json to_json(const Usage& usage);
Json to_json(const NetworkLog& log);
Json to_json(const Receipt& receipt);
std::string receipt_text(const Receipt& receipt);

}  // namespace cordon
