#pragma once

#include "confine/launch.hpp"

namespace cordon {

// The command's process, from clone to execve. `init` is its channel to init.
[[noreturn]] void become_command(const Launch& launch, std::array<int, 3> stdio, int supervisor,
                                 int init);

// Its steps that need no namespace.

// The name server's socket, which also serves to raise the loopback.
Fd start_network(bool raise_loopback);
void join_cgroup(const CgroupEntry& cgroup);
// Leaves it only stdio, the descriptors of --keep-fd and its two channels.
void take_descriptors(const Launch& launch, std::array<int, 3> stdio, int supervisor, int init);

// The arrays for execve, made before an rlimit could get in the way.
struct Program {
  explicit Program(const Launch& launch);
  Strings variables;
  std::vector<char*> environment, arguments;
};
[[noreturn]] void execute(const Launch& launch, Program program, int supervisor,
                          bool load_its_filter);

}  // namespace cordon
