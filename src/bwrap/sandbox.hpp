#pragma once

#include <csignal>

#include "bwrap/privileges.hpp"
#include "bwrap/request.hpp"
#include "confine/launch.hpp"

//   monitor ── clone ──► child: maps the ids, builds the tree, gives up its powers
//      │ ── "go" ───────►   (only if the caller is told about the child first)
//      │ ── the network ─►  (made meanwhile, because that takes as long as the tree)
//      │                    child ── fork ──► command, if a reaper is called for; else execve
//      │ ◄── kBuilt, with the command's pidfd; kFailed; kNotStarted; kEnded, from the reaper
namespace cordon::bwrap {

struct Inheritance {
  const Request& request;
  const Privileges& privileges;
  CgroupEntry cgroup;
  sigset_t signal_mask;  // the caller's
  bool waits_for_go;
  bool network_comes;
};

[[noreturn]] void become_sandbox(const Inheritance& inherited, int monitor);

// Closes each descriptor above 2 but `kept` that this program opened (`own`), or else inherited.
void close_descriptors(bool own, int kept);

}  // namespace cordon::bwrap
