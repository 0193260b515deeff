#pragma once

#include "confine/entry.hpp"

namespace cordon {

// What a lasting sandbox's init holds for every command that enters.
struct SharedByCommands {
  Fd users, cgroups;   // namespaces
  Fd proc, terminals;  // the sandbox's /proc and /dev/pts
  Fd oom_score;        // init's oom_score_adj, if that can be written
  std::span<const sock_filter> filter;
  mode_t umask = 0;
};

// Call it in a new child of init, whose current folder is the sandbox's /proc. It starts one
// command, and stays for as long as anything of that is left. It exits with 0 only if nothing is.
[[noreturn]] void become_command_parent(const Plan& plan, const SharedByCommands& shared,
                                        const Entry& entry);
// The same, but it forks and confines the command's process ahead of time. The entry comes from
// `init`, and has no cgroup or other user. The filter has to be a built-in one.
[[noreturn]] void become_spare_parent(const Plan& plan, const SharedByCommands& shared, int init);

}  // namespace cordon
