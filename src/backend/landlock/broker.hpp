#pragma once

#include <set>
#include <string>

#include "backend/landlock/host_rules.hpp"
#include "plan/seccomp/filter.hpp"

// Landlock does not protect a file's mode, owner, times and attributes, other processes, or
// sockets. A second filter refuses those calls, or sends them to the subreaper.
namespace cordon {

FilterProgram compile_host_filter(const HostRules& rules);

// The broker has the command's own identity. It changes files itself, through a descriptor that it
// has checked, so a path that the command alters in the meantime gains nothing.
class Broker {
 public:
  Broker(const HostRules& rules, Fd listener);

  int descriptor() const { return listener_.get(); }
  void answer();

 private:
  bool may_change(int file, bool is_held);
  bool is_on_own_mount(int file);

  std::set<std::string, std::less<>> writable_;
  std::set<uint64_t> own_mounts_;
  Fd listener_;
  bool refuses_setgid_files_;
};

}  // namespace cordon
