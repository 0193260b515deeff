#include "confine/reaper.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <climits>
#include <csignal>
#include <cstring>

#include "base/message.hpp"
#include "base/units.hpp"
#include "confine/host_memory.hpp"
#include "confine/report.hpp"

namespace cordon {
namespace {

// The deadline can arrive with the order to start, which is before reap() is called.
std::optional<uint64_t> deadline_ms;
bool is_late = false, is_killed = false;

// Kills everything if that was ordered or the time is up. Returns how long poll may wait.
int keep_deadline(const Reaping& reaping) {
  if (is_killed) {
    reaping.kill_all();
    return kKillAgainMs;
  }
  if (!deadline_ms) return -1;
  const uint64_t now = monotonic_ms();
  if (now < *deadline_ms) return static_cast<int>(std::min<uint64_t>(*deadline_ms - now, INT_MAX));
  is_late = is_killed = true;
  return 0;
}

[[noreturn]] void end_run(const Reaping& reaping, int status) {
  const int channel = reaping.channel;
  if (is_killed || !reaping.keep_the_rest) kill_and_reap(reaping.kill_all);
  report_end(channel, status, is_late && WIFSIGNALED(status));
  if (reaping.keep_the_rest) reaping.keep_the_rest();
  // Freeing the namespaces now would compete with the supervisor's last steps.
  while (receive_order(channel)) continue;
  // A container engine records this status, and the supervisor checks it against the report.
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void reap_children(const Reaping& reaping) {
  int status = 0;
  for (pid_t child = 0; (child = wait4(-1, &status, WNOHANG | WUNTRACED | __WALL, nullptr)) > 0;) {
    if (child != reaping.command) continue;
    if (!WIFSTOPPED(status)) end_run(reaping, status);
    send_report(reaping.channel, {.kind = InitReport::kStopped, .code = WSTOPSIG(status)});
  }
}

void obey(const Order& order, const Reaping& reaping) {
  const pid_t command = reaping.command;
  // A command with job control, such as a shell, may have left its first group.
  const auto signal_group = [&](int signal) {
    if (kill(-command, signal) < 0) kill(command, signal);
  };
  switch (order.kind) {
    case Order::kSignalGroup:
      signal_group(order.signal);
      break;
    case Order::kSignalCommand:
      kill(command, order.signal);
      break;
    case Order::kForeground:
      tcsetpgrp(reaping.terminal, command);
      signal_group(SIGCONT);
      send_report(reaping.channel, {.kind = InitReport::kStopped, .code = SIGCONT});
      break;
    case Order::kKillAll:
      is_killed = true;
      break;
    case Order::kStart:
    case Order::kSetClock:
    case Order::kLeaveRunning:
      break;
  }
}

}  // namespace

std::optional<Order> receive_order(int channel, std::vector<Fd>* descriptors) {
  auto [bytes, given] = receive_message(channel);
  if (descriptors) *descriptors = std::move(given);
  if (bytes.size() != sizeof(Order)) return std::nullopt;
  Order order{};
  std::memcpy(&order, bytes.data(), sizeof order);
  if (order.time_left_ms != 0) deadline_ms = monotonic_ms() + order.time_left_ms;
  return order;
}

uint64_t ordered_deadline() { return deadline_ms.value_or(kNever); }

void report_end(int channel, int status, bool timed_out) {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  const auto cpu_us = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1'000'000 +
                      used.ru_utime.tv_usec + used.ru_stime.tv_usec;
  send_report(channel, {.kind = InitReport::kEnded,
                        .code = status,
                        .cpu_ms = static_cast<uint64_t>(cpu_us / 1000),
                        .timed_out = timed_out,
                        .private_full = status != 0 && private_folders_are_full()});
}

void kill_and_reap(void (*kill_all)()) {
  for (int pause_ms = 0;; pause_ms = std::min(pause_ms + 1, kKillAgainMs)) {
    kill_all();
    pid_t reaped = 0;
    while ((reaped = wait4(-1, nullptr, WNOHANG | __WALL, nullptr)) > 0) continue;
    if (reaped < 0) return;
    poll(nullptr, 0, pause_ms);
  }
}

void reap(const Reaping& reaping) {
  std::array<pollfd, 3> ready{
      {{reaping.children, POLLIN}, {reaping.channel, POLLIN}, {reaping.requests, POLLIN}}};
  for (;;) {
    check(retry([&] { return poll(ready.data(), ready.size(), keep_deadline(reaping)); }),
          "wait in init");
    if (ready[0].revents != 0) {
      signalfd_siginfo signal;
      check(read(reaping.children, &signal, sizeof signal), "read a signal");
      reap_children(reaping);
    }
    if (ready[1].revents != 0) {
      const auto order = receive_order(reaping.channel);
      if (!order) {
        kill_and_reap(reaping.kill_all);
        _exit(1);
      }
      obey(*order, reaping);
    }
    if ((ready[2].revents & POLLIN) != 0) reaping.answer();
    // No process is left under the filter, and each poll would say so again at once.
    if ((ready[2].revents & POLLHUP) != 0) ready[2].fd = -1;
  }
}

}  // namespace cordon
