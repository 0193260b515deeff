#pragma once

#include <spawn.h>
#include <sys/socket.h>

#include <map>
#include <string>
#include <utility>

#include "base/fd.hpp"
#include "base/text.hpp"

// What POSIX leaves to each system. platform_linux.cpp and platform_macos.cpp define these, and
// also memory_file(), make_pipe(), make_channel(), part_from_parent() and own_program().
namespace cordon {

// Returns how many CPUs this process may run on.
size_t usable_cpus();

std::pair<Fd, Fd> make_socket_pair(int type = SOCK_STREAM);
// Calls recvmsg, and sets every descriptor that it brings to close on exec.
ssize_t receive_with_descriptors(int channel, msghdr& header);

// Arranges that a spawned child has no descriptor above 2 but the keys of `kept`. Returns flags for
// the spawn.
int close_the_rest(posix_spawn_file_actions_t& actions, const std::map<int, int>& kept);

// Tells whether a FIFO has no name in any folder.
bool is_unnamed_pipe(int fd);
// Sets who may open a pipe anew, where that can be done at all.
void set_pipe_mode(int fd, mode_t mode);

// Returns the kernel's name for a path that is free of symlinks. On macOS, other names lead there
// too: in another case, in another form of Unicode, or through the data volume.
std::string kernel_spelling(const std::string& path);
// Returns the folders that the system keeps for this user's temporary files and caches.
Strings user_folders();

}  // namespace cordon
