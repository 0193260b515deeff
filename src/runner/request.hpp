#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "policy/ceiling.hpp"

namespace cordon {

class WorkspaceCopy;

// Several runs may share these files, as the stages of `verify` do. They are Cordon's own, so they
// are added after the ceilings, and play no part in what the policy grants.
struct SharedFiles {
  const WorkspaceCopy* copy;  // it has to outlive the run
  Substitutes substitutes;
  std::vector<FoundGrant> grants;
  std::vector<Link> links;
  std::map<std::string, std::string> variables;
};

struct RunRequest {
  Policy policy;  // as the user gave it, or already resolved
  Strings command;
  RunOptions options;
  std::string receipt_file;       // absolute; written for every outcome
  bool announce = false;          // print notices, such as that the run has no workspace
  std::vector<Ceiling> ceilings;  // from load_ceiling(); the system's applies without being named
  bool tries_rustc_wrapper = true;
  bool explain = false;     // fill in the receipt's `denials`
  std::string save_policy;  // absolute; with `explain`, gets the options that would allow them
  std::string changes;      // absolute; in `copy` mode, a folder for what the command changed
  std::optional<SharedFiles> shared_files;
  std::optional<std::string> save_image;  // a name for the writable root, if the command exits 0
};

}  // namespace cordon
