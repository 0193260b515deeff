#pragma once

#include <string>

#include "base/program.hpp"

// How any run notices the commits of a --git write run that was killed. cordon-helper does the
// rest.
namespace cordon {

struct GitFacts;

// This folder in a git folder holds the private git folders of running and killed runs.
inline constexpr const char* kGitWorks = "cordon";

inline constexpr const char *kReturnCommits = "return-commits", *kAfterRun = "after-run";

// Returns the command that brings those commits back to the host.
HostCommand commit_returner(const std::string& workspace);

// Runs that command if any repository of the workspace has commits waiting, and says if it did.
bool recover_commits(const GitFacts& git, const std::string& workspace);

}  // namespace cordon
