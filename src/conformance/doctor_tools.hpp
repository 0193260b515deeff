#pragma once

#include "runner/request.hpp"

namespace cordon::conformance {

// How one tool's version command went, outside the sandbox and inside.
struct ToolFinding {
  std::string name, path;
  Strings command;
  std::string status;  // "same", "differs" or "not_compared"
  std::string outside, inside;
  std::string detail;  // why it was not compared, or why there are no options
  Strings options;     // with these it was seen to be the same
};

// Compares the known tools on PATH that `names` lists, or all of them, under the request's policy.
// It leaves this process unable to see the workspace.
std::vector<ToolFinding> compare_tools(RunRequest&& request, const Strings& names);

}  // namespace cordon::conformance
