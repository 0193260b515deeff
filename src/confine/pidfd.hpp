#pragma once

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {

// Returns the process's number in /proc, which may belong to another PID namespace than ours.
inline pid_t pid_in_proc(int pidfd) {
  const std::string info = read_all(open_file(concat("/proc/self/fdinfo/", pidfd), O_RDONLY).get());
  for (const auto line : split(info, '\n')) {
    const auto pid = line.starts_with("Pid:") ? parse_unsigned(trim(line.substr(4))) : std::nullopt;
    if (pid) return static_cast<pid_t>(*pid);
  }
  throw SystemError("find a process in /proc", ESRCH);
}

}  // namespace cordon
