// The lint reads this file on Linux too, where these headers do not exist.
#ifdef __APPLE__

#include <libproc.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/platform.hpp"
#include "base/process.hpp"

namespace cordon {
namespace {

// Cordon has one thread, so nothing is spawned before the flag is set.
Fd owned(int number) {
  Fd descriptor(number);
  check(fcntl(number, F_SETFD, FD_CLOEXEC), "set up a descriptor");
  return descriptor;
}

}  // namespace

// The nearest thing here: a file with no name.
Fd memory_file(std::string_view content) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(tmpfile(), fclose);
  if (!stream) throw_errno("make a temporary file");
  Fd file = owned(dup(fileno(stream.get())));
  write_all(file.get(), content);
  check(lseek(file.get(), 0, SEEK_SET), "rewind a temporary file");
  return file;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(pipe(ends.data()), "make a pipe");
  return {owned(ends[0]), owned(ends[1])};
}

std::string own_program() {
  std::array<char, PROC_PIDPATHINFO_MAXSIZE> path{};
  if (proc_pidpath(getpid(), path.data(), path.size()) <= 0) throw_errno("find this program");
  return path.data();
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a socket pair");
  return {owned(ends[0]), owned(ends[1])};
}

int close_the_rest(posix_spawn_file_actions_t& /*actions*/, const std::map<int, int>& /*kept*/) {
  return POSIX_SPAWN_CLOEXEC_DEFAULT;
}

bool is_unnamed_pipe(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

// /dev/fd gives no more than a copy of the descriptor here.
void set_pipe_mode(int /*fd*/, mode_t /*mode*/) {}

// Only the warm pool records, and it is Linux's.
void observe(const std::string& /*path*/, Aspect /*aspect*/) {}

}  // namespace cordon

#endif
