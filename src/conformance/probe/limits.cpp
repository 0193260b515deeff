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

bool open_descriptors(char** words) {
  long count = number(words[0]);
  while (count > 0 && dup(1) >= 0) --count;
  return count == 0;
}

constexpr std::array kLimitActs{
    Act{"touch-megabytes", 1, touch_megabytes},
    Act{"start-children", 1, start_children},
    Act{"burn", 1, burn},
    Act{"burn-within", 2, burn_within},
    Act{"sleep", 1, [](char** words) { return usleep(number(words[0]) * 1000) == 0; }},
    Act{"print-kilobytes", 1, [](char** words) { return write_kilobytes(2, number(words[0])); }},
    Act{"open-descriptors", 1, open_descriptors},
};

}  // namespace

bool write_kilobytes(int fd, long count) {
  const std::array<char, 1024> block{};
  while (count > 0 && write(fd, block.data(), block.size()) > 0) --count;
  return count == 0;
}

std::span<const Act> limit_acts() { return kLimitActs; }

}  // namespace cordon::probe
