#pragma once

#include <string>

#include "base/json.hpp"
#include "runner/pool/ticket.hpp"
#include "runner/runner.hpp"

namespace cordon {

// What all of one worker's runs have in common.
struct Assignment {
  const RunRequest& base;
  const std::string& folder;  // the current folder, by name: it may be replaced
  const std::string& policy;  // JSON, on top of the base's; or empty
  bool ahead;                 // build each sandbox before its command comes
};

// Serves one ticket. False if it was dropped unused.
bool serve_ticket(const Assignment& assignment, Stub stub);

// Adds a policy, or a list of them in order, with all that they extend.
void add_policies(Policy& policy, const JsonInput& added);

}  // namespace cordon
