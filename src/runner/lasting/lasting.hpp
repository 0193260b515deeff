#pragma once

#include "runner/request.hpp"

// A lasting sandbox has a name, a supervisor of its own, and any number of commands. The process
// that calls these functions must have one thread.
namespace cordon {

// How starting or stopping a sandbox went.
struct Summary {
  int status = 0;
  std::string kind;     // of the outcome
  std::string message;  // as from describe_outcome()
  std::string receipt;  // JSON, on one line
  std::string notices;  // lines that the supervisor has printed
};
Summary summary_of(const Receipt& receipt);

// Returns once the sandbox is ready or has failed. If `owner` is set, the sandbox stops when the
// other end of that channel is shut down, and holds it open until then.
Summary start_sandbox(const std::string& name, RunRequest request, int owner = -1);
// Returns once its receipt and changes are written, and its name is free.
Summary stop_sandbox(const std::string& name);

// The request's policy may have only variables, secrets, a folder, a user and limits.
Receipt exec_in_sandbox(const std::string& name, RunRequest request);

// One of the two is NAME:PATH. Returns what to tell the user of entries that were left out.
Strings copy_files(const std::string& source, const std::string& destination);

}  // namespace cordon
