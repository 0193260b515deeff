#pragma once

#include <string>

#include "base/program.hpp"

// How any run notices the commits of a --git write run that was killed. cordon-helper does the
// rest.
namespace cordon {

struct GitFacts;

// In a git folder, this holds the private git folders of the runs that last, or were killed.
inline constexpr const char* kGitWorks = "cordon";

inline constexpr const char *kReturnCommits = "return-commits", *kAfterRun = "after-run";

// The process that brings them back.
HostCommand commit_returner(const std::string& workspace);

// Has it do so, in each repository of the workspace. False if there are none to bring back.
bool recover_commits(const GitFacts& git, const std::string& workspace);

}  // namespace cordon
