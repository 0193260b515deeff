#include <linux/magic.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/platform.hpp"
#include "base/program.hpp"

namespace cordon {

size_t usable_cpus() {
  cpu_set_t cpus;  // too small only where there are more
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

void close_all_but(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  unsigned first = 0;
  for (const int number : kept) {
    if (number < 0) continue;
    if (static_cast<unsigned>(number) > first) {
      check(close_range(first, number - 1, 0), "close descriptors");
    }
    first = number + 1;
  }
  check(close_range(first, ~0U, 0), "close descriptors");
}

void part_from_parent(const std::vector<int>& kept) {
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a process to its parent");
  close_all_but(kept);
}

Fd memory_file(std::string_view content) {
  Fd file(check(memfd_create("cordon", MFD_CLOEXEC), "make a file in memory"));
  write_all(file.get(), content);
  check(lseek(file.get(), 0, SEEK_SET), "rewind a file in memory");
  return file;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::string own_program() {
  auto path = read_link("/proc/self/exe");
  if (!path) throw_errno("read", "/proc/self/exe");
  return std::move(*path);
}

std::pair<Fd, Fd> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()),
        type == SOCK_SEQPACKET ? "make a channel" : "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_channel() { return make_socket_pair(SOCK_SEQPACKET); }

ssize_t receive_with_descriptors(int channel, msghdr& header) {
  return recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
}

int close_the_rest(posix_spawn_file_actions_t& actions, const std::map<int, int>& kept) {
  const auto expect = [](int error) {
    if (error != 0) throw SystemError("keep descriptors from a child", error);
  };
  int next = 3;
  for (const auto& entry : kept) {
    for (; next < entry.first; ++next) expect(posix_spawn_file_actions_addclose(&actions, next));
    next = std::max(next, entry.first + 1);
  }
  expect(posix_spawn_file_actions_addclosefrom_np(&actions, next));
  return 0;
}

bool is_unnamed_pipe(int fd) {
  struct statfs system {};
  return fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

void set_pipe_mode(int fd, mode_t mode) { check(fchmod(fd, mode), "set up a pipe"); }

std::string kernel_spelling(const std::string& path) { return path; }

Strings user_folders() {
  const char* folder = std::getenv("TMPDIR");
  return folder && *folder == '/' ? Strings{folder} : Strings{};
}

}  // namespace cordon
