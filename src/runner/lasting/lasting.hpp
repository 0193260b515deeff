#pragma once

#include "runner/request.hpp"

// A lasting sandbox has a name, a supervisor of its own, and any number of commands. The process
// that calls these functions must have one thread.
namespace cordon {

// How starting or stopping a sandbox went.
struct Summary {
  int status = 0;
  std::string kind;      // of the outcome
  std::string message;   // as from describe_outcome()
  std::string receipt;   // JSON
  std::string notices;   // lines that the supervisor has printed
  pid_t supervisor = 0;  // after a start that has worked: a child of the caller's
};
Summary summary_of(const Receipt& receipt);

// A sandbox that has an owner stops when `channel` becomes readable, as a pidfd does or a socket
// that is shut down.
struct Owner {
  pid_t process = 0;
  int channel = -1;
};

struct SandboxAddress {
  std::string name;
  pid_t owner = 0;  // if set, any other sandbox refuses
};

// Returns once the sandbox is ready or has failed.
Summary start_sandbox(const std::string& name, RunRequest request, Owner owner = {});
// Returns once its receipt and changes are written, and its name is free.
Summary stop_sandbox(const SandboxAddress& address);

// The request's policy may have only variables, secrets, a folder, a user and limits.
Receipt exec_in_sandbox(const SandboxAddress& address, RunRequest request);

// Returns the pinned reference of the new image.
std::string snapshot_sandbox(const SandboxAddress& address, const std::string& image);

// One of the two is NAME:PATH. Returns what to tell the user of entries that were left out.
// It leaves this process in the sandbox's mount namespace.
Strings copy_files(const std::string& source, const std::string& destination);

}  // namespace cordon
