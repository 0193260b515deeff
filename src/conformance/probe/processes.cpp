#include <fcntl.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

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
    Act{"read-segment", 1, read_segment},
    Act{"make-segment", 0,
        [](char**) {
          const int id = shmget(IPC_PRIVATE, 4096, 0600);
          return id >= 0 && shmctl(id, IPC_RMID, nullptr) == 0;
        }},
};

}  // namespace

pid_t process_named(const char* word) {
  if (std::string_view(word) == "self") return getpid();
  if (std::string_view(word) != "child") return static_cast<pid_t>(number(word));
  std::array<int, 2> ends{};
  need(pipe(ends.data()), "pipe");
  const pid_t child = need(fork(), "fork");
  if (child != 0) return child;
  close(ends[1]);
  char byte = 0;
  _exit(static_cast<int>(read(ends[0], &byte, 1)));
}

std::span<const Act> process_acts() { return kProcessActs; }

}  // namespace cordon::probe
