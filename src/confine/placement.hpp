#pragma once

#include <string>

#include "confine/report.hpp"
#include "plan/literal.hpp"

namespace cordon {

// Why a step of a literal plan could not be carried out, where errno does not say.
struct PlacementError : StageError {
  enum Problem {
    kParents,
    kCreate,
    kIsSymlink,
    kNotFolder,
    kNotFile,
    kWrite,
    kOtherSymlink,  // `found` is where it leads
    kNotSymlink,
  };
  PlacementError(Problem why, int code, std::string target = "")
      : StageError(SystemError("reach the target", code), InitReport::kStep),
        problem(why),
        found(std::move(target)) {}
  Problem problem;
  std::string found;
};

// Makes what `placement` needs, and returns the target's path in `root` with no symlink above it.
std::string reach_target(int root, const std::string& target, const Placement& placement);

}  // namespace cordon
