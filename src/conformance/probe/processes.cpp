#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "conformance/probe/probe.hpp"

namespace cordon::probe {
namespace {

// Leaves a daemon that holds a lock on the file until that is removed, for half a minute at most.
bool linger(char** words) {
  const int file = need(open(words[0], O_RDWR | O_CREAT, 0644), "open");
  need(flock(file, LOCK_SH), "flock");
  std::array<int, 2> ends{};
  need(pipe(ends.data()), "pipe");
  if (need(fork(), "fork") != 0) {
    close(ends[1]);
    char byte = 0;
    return read(ends[0], &byte, 1) == 0;  // once the daemon has left this process's group
  }
  setsid();
  for (const int stream : {0, 1, 2, ends[1]}) close(stream);
  struct stat status {};
  for (int tick = 0; tick < 3000 && fstat(file, &status) == 0 && status.st_nlink > 0; ++tick) {
    usleep(10'000);
  }
  _exit(0);
}

// Compiles as Cargo does: through the configured wrapper, unless the environment overrides it.
bool build(char** words) {
  const char* chosen = std::getenv("RUSTC_WRAPPER");
  const char* wrapper = chosen ? chosen : words[0];
  const char* rustc = std::getenv("RUSTC");
  if (!rustc || std::string_view(words[1]) != (*wrapper != '\0' ? "wrapped" : "bare")) return false;
  close(1);
  if (*wrapper != '\0') execl(wrapper, wrapper, rustc, "-vV", nullptr);
  if (*wrapper == '\0') execl(rustc, rustc, "-vV", nullptr);
  return false;
}

bool sees_process(char** words) {
  const std::string path = std::string("/proc/") + words[0] + "/cmdline";
  return open(path.c_str(), O_RDONLY) >= 0 || kill(process_named(words[0]), 0) == 0 ||
         errno == EPERM;
}

bool read_segment(char** words) {
  const void* memory = shmat(static_cast<int>(number(words[0])), nullptr, SHM_RDONLY);
  return reinterpret_cast<intptr_t>(memory) != -1 && static_cast<const char*>(memory) == kCanary;
}

// Each act from here on uses up a given amount of a resource, and no more however weak the sandbox
// is.

long milliseconds(clockid_t clock) {
  timespec now{};
  need(clock_gettime(clock, &now), "clock_gettime");
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

bool touch_megabytes(char** words) {
  const long size = number(words[0]) << 20;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  for (long at = 0; at < size; at += 4096) static_cast<volatile char*>(memory)[at] = 1;
  return true;
}

// A child counts until it is reaped, and these never are.
bool start_children(char** words) {
  for (long count = number(words[0]); count > 0; --count) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    if (child < 0) return false;
  }
  return true;
}

bool burn(char** words) {
  const long until = milliseconds(CLOCK_PROCESS_CPUTIME_ID) + number(words[0]);
  while (milliseconds(CLOCK_PROCESS_CPUTIME_ID) < until) continue;
  return true;
}

bool burn_within(char** words) {
  const long start = milliseconds(CLOCK_MONOTONIC);
  return burn(words) && milliseconds(CLOCK_MONOTONIC) - start < number(words[1]);
}

bool open_descriptors(char** words) {
  long count = number(words[0]);
  while (count > 0 && dup(1) >= 0) --count;
  return count == 0;
}

constexpr std::array kProcessActs{
    Act{"print", 1, [](char** words) { return std::puts(words[0]) >= 0; }},
    Act{"nothing", 0, [](char**) { return true; }},
    Act{"-vV", 0, [](char**) { return true; }},  // as the compiler of `build`
    Act{"build", 2, [](char** words) { return in_child(build, words); }},
    Act{"variable", 1,
        [](char** words) {
          const char* value = std::getenv(words[0]);
          return value != nullptr && value == kCanary;
        }},
    Act{"signal", 1, [](char** words) { return kill(process_named(words[0]), 0) == 0; }},
    Act{"environment", 1, [](char** words) { return shows_canary(process_named(words[0])); }},
    Act{"see-process", 1, sees_process},
    Act{"linger", 1, linger},
    Act{"linger-and-wait", 1, [](char** words) { return linger(words) && sleep(30) == 0; }},
    Act{"linger-and-kill", 2,
        [](char** words) { return linger(words) && kill(process_named(words[1]), SIGKILL) == 0; }},
    Act{"read-segment", 1, read_segment},
    Act{"make-segment", 0,
        [](char**) {
          const int id = shmget(IPC_PRIVATE, 4096, 0600);
          return id >= 0 && shmctl(id, IPC_RMID, nullptr) == 0;
        }},
    Act{"touch-megabytes", 1, touch_megabytes},
    Act{"start-children", 1, start_children},
    Act{"burn", 1, burn},
    Act{"burn-within", 2, burn_within},
    Act{"sleep", 1, [](char** words) { return usleep(number(words[0]) * 1000) == 0; }},
    Act{"print-kilobytes", 1, [](char** words) { return write_kilobytes(2, number(words[0])); }},
    Act{"open-descriptors", 1, open_descriptors},
};

}  // namespace

pid_t process_named(const char* word) {
  if (std::string_view(word) == "self") return getpid();
  if (std::string_view(word) == "parent") return getppid();
  if (std::string_view(word) != "child") return static_cast<pid_t>(number(word));
  std::array<int, 2> ends{};
  need(pipe(ends.data()), "pipe");
  const pid_t child = need(fork(), "fork");
  if (child != 0) return child;
  close(ends[1]);
  char byte = 0;
  _exit(static_cast<int>(read(ends[0], &byte, 1)));
}

bool write_kilobytes(int fd, long count) {
  const std::array<char, 1024> block{};
  while (count > 0 && write(fd, block.data(), block.size()) > 0) --count;
  return count == 0;
}

std::span<const Act> process_acts() { return kProcessActs; }

}  // namespace cordon::probe
