// The lint reads this file on Linux too, where these headers do not exist.
#ifdef __APPLE__

#include <libproc.h>
#include <sys/attr.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/path.hpp"
#include "base/platform.hpp"
#include "base/program.hpp"

namespace cordon {
namespace {

// Cordon has one thread, so nothing is spawned before the flag is set.
Fd owned(int number) {
  Fd descriptor(number);
  check(fcntl(number, F_SETFD, FD_CLOEXEC), "set up a descriptor");
  return descriptor;
}

}  // namespace

size_t usable_cpus() { return std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L); }

void part_from_parent(const std::vector<int>& kept) {
  for (const auto& name : list_folder("/dev/fd")) {
    const int number = static_cast<int>(parse_unsigned(name).value_or(0));
    if (!contains(kept, number)) close(number);
  }
}

// macOS has no memfd, so this is a file with no name.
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

std::pair<Fd, Fd> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, type, 0, ends.data()), "make a socket pair");
  return {owned(ends[0]), owned(ends[1])};
}

// A stream keeps no boundaries, so a second message has to wait for the answer to the first.
std::pair<Fd, Fd> make_channel() { return make_socket_pair(); }

ssize_t receive_with_descriptors(int channel, msghdr& header) {
  const ssize_t got = recvmsg(channel, &header, 0);
  const cmsghdr* rights = got < 0 ? nullptr : CMSG_FIRSTHDR(&header);
  for (size_t at = 0; rights && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights) + at, sizeof number);
    fcntl(number, F_SETFD, FD_CLOEXEC);
  }
  return got;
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

std::string kernel_spelling(const std::string& path) {
  // Of a file with several names, the kernel may give any.
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode) && status.st_nlink > 1) {
    return join_path(kernel_spelling(std::string(parent_path(path))), base_name(path));
  }
  attrlist wanted{.bitmapcount = ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_FULLPATH};
  struct {
    uint32_t size;
    attrreference_t place;
    std::array<char, PATH_MAX> text;
  } found{};
  if (getattrlist(path.c_str(), &wanted, &found, sizeof found, FSOPT_NOFOLLOW_ANY) < 0) return path;
  return reinterpret_cast<const char*>(&found.place) + found.place.attr_dataoffset;
}

Strings user_folders() {
  Strings folders;
  for (const int name : {_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR}) {
    std::array<char, PATH_MAX> folder{};
    if (confstr(name, folder.data(), folder.size()) > 0) folders.emplace_back(folder.data());
  }
  return folders;
}

}  // namespace cordon

#endif
