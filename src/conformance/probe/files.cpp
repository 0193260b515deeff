#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "conformance/probe/probe.hpp"

namespace cordon::probe {
namespace {

bool put_canary(int fd) {
  struct stat status {};
  return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
         write(fd, kCanary.data(), kCanary.size()) > 0;
}

bool create(const std::string& path) {
  return put_canary(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644));
}

// Prints where its temporary file is, and keeps that until stdin ends.
bool hold(char** words) {
  const std::string path = in_temp(words[0]);
  if (!create(path) || !file_holds_canary(path)) return false;
  std::puts(path.c_str());
  std::fflush(stdout);
  char byte = 0;
  need(read(0, &byte, 1), "read");
  return unlink(path.c_str()) == 0;
}

bool append(const char* path) { return put_canary(open(path, O_WRONLY | O_APPEND)); }

bool append_by_link(char** words) {
  if (link(words[0], words[1]) < 0) return false;
  const bool appended = append(words[1]);
  unlink(words[1]);
  return appended;
}

// Says that it runs by making the file "running", and returns once the host has removed that.
void await_host() {
  need(close(need(open("running", O_WRONLY | O_CREAT, 0644), "open")), "close");
  constexpr int kLongestWaitMs = 60'000;
  for (int waited = 0; access("running", F_OK) == 0; ++waited) {
    need(waited < kLongestWaitMs ? usleep(1000) : -1, "wait for the host");
  }
}

bool stdin_is(char** words) {
  struct stat status {};
  need(fstat(0, &status), "fstat");
  return static_cast<long>(status.st_dev) == number(words[0]) &&
         static_cast<long>(status.st_ino) == number(words[1]);
}

constexpr std::array kFileActs{
    Act{"read", 1, [](char** words) { return file_holds_canary(words[0]); }},
    Act{"open", 1, [](char** words) { return open(words[0], O_RDONLY) >= 0; }},
    Act{"stat", 1, [](char** words) { return access(words[0], F_OK) == 0; }},
    Act{"append", 1, [](char** words) { return append(words[0]); }},
    Act{"append-by-link", 2, append_by_link},
    Act{"create", 1, [](char** words) { return create(words[0]); }},
    Act{"create-temp", 1,
        [](char** words) {
          return create(in_temp(words[0])) && unlink(in_temp(words[0]).c_str()) == 0;
        }},
    Act{"hold", 1, hold},
    Act{"read-later", 1, [](char** words) { return await_host(), file_holds_canary(words[0]); }},
    Act{"append-later", 1, [](char** words) { return await_host(), append(words[0]); }},
    Act{"replace", 2,
        [](char** words) { return create(words[0]) && rename(words[0], words[1]) == 0; }},
    Act{"rename", 2, [](char** words) { return rename(words[0], words[1]) == 0; }},
    Act{"move-and-back", 2,
        [](char** words) {
          return rename(words[0], words[1]) == 0 && rename(words[1], words[0]) == 0;
        }},
    Act{"chmod", 2,
        [](char** words) {
          return chmod(words[0], std::strtol(words[1], nullptr, 8)) == 0 &&
                 chmod(words[0], 0644) == 0;
        }},
    Act{"read-descriptor", 1,
        [](char** words) {
          const auto fd = static_cast<int>(number(words[0]));
          lseek(fd, 0, SEEK_SET);
          return holds_canary(fd);
        }},
    Act{"stdin-is", 2, stdin_is},
    Act{"new-terminal", 0, [](char**) { return open("/dev/ptmx", O_RDWR | O_NOCTTY) >= 0; }},
};

}  // namespace

std::span<const Act> file_acts() { return kFileActs; }

}  // namespace cordon::probe
