#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "conformance/probe/probe.hpp"

// Each takes an amount, and no more than that however weak the sandbox is.
namespace cordon::probe {
namespace {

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

bool write_kilobytes(int fd, long count) {
  const std::array<char, 1024> block{};
  while (count > 0 && write(fd, block.data(), block.size()) > 0) --count;
  return count == 0;
}

bool open_descriptors(char** words) {
  long count = number(words[0]);
  while (count > 0 && dup(1) >= 0) --count;
  return count == 0;
}

bool sees_cpus(char** words) {
  cpu_set_t set;
  need(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  return CPU_COUNT(&set) >= number(words[0]) || sysconf(_SC_NPROCESSORS_ONLN) >= number(words[0]);
}

constexpr std::array kActs{
    Act{"touch-megabytes", 1, touch_megabytes},
    Act{"start-children", 1, start_children},
    Act{"burn", 1, burn},
    Act{"burn-within", 2, burn_within},
    Act{"sleep", 1, [](char** words) { return usleep(number(words[0]) * 1000) == 0; }},
    Act{"print-kilobytes", 1, [](char** words) { return write_kilobytes(2, number(words[0])); }},
    Act{"share-kilobytes", 1,
        [](char** words) {
          const int file = open("/dev/shm", O_WRONLY | O_TMPFILE, 0600);
          return file >= 0 && write_kilobytes(file, number(words[0]));
        }},
    Act{"open-descriptors", 1, open_descriptors},
    Act{"see-cpus", 1, sees_cpus},
};

}  // namespace

std::span<const Act> limit_acts() { return kActs; }

}  // namespace cordon::probe
