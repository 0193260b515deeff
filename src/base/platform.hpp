#pragma once

#include <spawn.h>

#include <map>
#include <string>
#include <utility>

#include "base/fd.hpp"
#include "base/text.hpp"

// What POSIX leaves to each system. platform_linux.cpp and platform_macos.cpp define these, and
// also memory_file(), make_pipe(), part_from_parent() and own_program().
namespace cordon {

// How many CPUs this process may run on.
size_t usable_cpus();

// Two connected stream sockets.
std::pair<Fd, Fd> make_socket_pair();

// Arranges that a spawned child has no descriptor above 2 but the keys of `kept`. Returns flags for
// the spawn.
int close_the_rest(posix_spawn_file_actions_t& actions, const std::map<int, int>& kept);

// Whether a FIFO has no name in any folder.
bool is_unnamed_pipe(int fd);
// Sets who may open a pipe anew, where that can be done at all.
void set_pipe_mode(int fd, mode_t mode);

// The name by which the kernel knows a path that is free of symlinks. On macOS, others lead there
// too: in another case, in another form of Unicode, or through the data volume.
std::string kernel_spelling(const std::string& path);
// The folders that the system keeps for this user's temporary files and caches.
Strings user_folders();

}  // namespace cordon
