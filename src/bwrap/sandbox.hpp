#pragma once

#include <csignal>
#include <functional>

#include "bwrap/failure.hpp"
#include "bwrap/privileges.hpp"
#include "bwrap/request.hpp"
#include "confine/launch.hpp"

//   monitor ── clone ──► child: maps the ids, builds the tree, gives up its powers
//      │ ── "go" ───────►   (only if the caller is told about the child first)
//      │ ── the network ─►  (made meanwhile, because that takes as long as the tree)
//      │                    child ── fork ──► command, if a reaper is called for; else execve
//      │ ◄── kBuilt, with the command's pidfd; kFailed; kNotStarted; kEnded, from the reaper
namespace cordon::bwrap {

// The monitor calls these. start_child() also writes to --info-fd and --json-status-fd, and adds
// the user namespace to the request if --unshare-user-try succeeds.
Started start_child(Request& request, const CgroupEntry& cgroup, const sigset_t& callers_mask);
// `owner` is a pidfd for a process in the sandbox's new user namespace, or -1.
void send_network(int channel, int owner);
// Returns the child's namespaces, as a receipt names them.
Strings namespace_names(const Request& request);
Failure namespace_failure(int code, bool with_user_namespace);

struct Inheritance {
  const Request& request;
  const Privileges& privileges;
  CgroupEntry cgroup;
  sigset_t signal_mask;  // the caller's
  bool waits_for_go;
  bool network_comes;
};

// The child calls these.
[[noreturn]] void become_sandbox(const Inheritance& inherited, int monitor);
// Carries out the operations in a new root, and enters it. It calls `enter_network` once, as late
// as it can.
void build_tree(const Request& request, const std::function<void()>& enter_network);
void join_network(int channel);
void start_loopback();

// Closes each descriptor above 2 but `kept` that this program opened (`own`), or else inherited.
void close_descriptors(bool own, int kept);

}  // namespace cordon::bwrap
