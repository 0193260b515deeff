#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

// Programs that Cordon itself runs on the host.
namespace cordon {

// Looks on PATH, skipping relative entries and anything that resolves into `untrusted` (the
// workspace).
std::optional<std::string> find_host_program(std::string_view name, std::string_view untrusted);

// Returns the real path of the running program.
std::string own_program();
// Finds a program of Cordon's in `folder`, as in a build, or in `libexec`, which is relative to it.
std::string program_near(std::string_view folder, const char* libexec, std::string_view name);
inline std::string libexec_program(std::string_view name) {
  return program_near(parent_path(own_program()), "../libexec/cordon", name);
}

struct HostCommand {
  Strings arguments;               // the first is the program's path
  Strings environment;             // NAME=VALUE; nothing is inherited
  std::map<int, int> descriptors;  // the child's number to ours; 0 to 2 default to /dev/null
  std::string folder = "/";
  bool own_session = false;  // out of reach of the signals from the terminal
};

// Starts it with default signal handling and only the listed descriptors.
Process spawn(const HostCommand& command);

struct Captured {
  int status;
  std::string out, err;
};
Captured capture(HostCommand command, std::string_view input = {});

}  // namespace cordon
