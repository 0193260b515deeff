#pragma once

#include "confine/launch.hpp"

namespace cordon {

// Takes the command's process from clone to execve. `supervisor` and `init` are channels.
[[noreturn]] void become_command(const Launch& launch, std::array<int, 3> stdio, int supervisor,
                                 int init);

// Binds and returns the name server's socket, which also serves to raise the loopback.
Fd start_network(bool raise_loopback);
void join_cgroup(const CgroupEntry& cgroup);
// Closes every descriptor but stdio, those of --keep-fd and the channels.
void take_descriptors(const Launch& launch, std::array<int, 3> stdio, int supervisor, int init);
// Sends kListener, if the launch has that filter. Returns false if `unwatched_filter` has to do.
bool load_watch_filter(const Launch& launch, int supervisor);

// The arrays for execve are made in advance, before an rlimit could get in the way.
struct Program {
  explicit Program(const Launch& launch);
  Strings variables;
  std::vector<char*> environment, arguments;
};
[[noreturn]] void execute(const Launch& launch, Program program, int supervisor,
                          bool load_its_filter);

}  // namespace cordon
