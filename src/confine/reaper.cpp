#include "confine/reaper.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/message.hpp"
#include "confine/report.hpp"

namespace cordon {
namespace {

[[noreturn]] void end_run(int channel, int status) {
  // In a PID namespace, -1 is every process but init, and none can fork past it.
  kill(-1, SIGKILL);
  while (wait4(-1, nullptr, __WALL, nullptr) > 0 || errno == EINTR) continue;
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  const auto cpu_us = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1'000'000 +
                      used.ru_utime.tv_usec + used.ru_stime.tv_usec;
  send_report(
      channel,
      {.kind = Report::kEnded, .code = status, .cpu_ms = static_cast<uint64_t>(cpu_us / 1000)});
  // Freeing the namespaces now would compete with the supervisor's last steps.
  while (receive_order(channel)) continue;
  _exit(0);
}

void reap_children(pid_t command, int channel) {
  int status = 0;
  for (pid_t child = 0; (child = wait4(-1, &status, WNOHANG | WUNTRACED | __WALL, nullptr)) > 0;) {
    if (child != command) continue;
    if (!WIFSTOPPED(status)) end_run(channel, status);
    send_report(channel, {.kind = Report::kStopped, .code = WSTOPSIG(status)});
  }
}

void obey(const Order& order, pid_t command, int terminal) {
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
      tcsetpgrp(terminal, command);
      signal_group(SIGCONT);
      break;
    case Order::kKillAll:
      kill(-1, SIGKILL);
      break;
    case Order::kStart:
      break;
  }
}

}  // namespace

std::optional<Order> receive_order(int channel) {
  const std::string bytes = receive_message(channel).bytes;
  if (bytes.size() != sizeof(Order)) return std::nullopt;
  Order order{};
  std::memcpy(&order, bytes.data(), sizeof order);
  return order;
}

void reap(pid_t command, int channel, int children, int terminal) {
  for (;;) {
    std::array<pollfd, 2> ready{{{children, POLLIN}, {channel, POLLIN}}};
    check(retry([&] { return poll(ready.data(), ready.size(), -1); }), "wait in init");
    if (ready[0].revents != 0) {
      signalfd_siginfo signal;
      check(read(children, &signal, sizeof signal), "read a signal");
      reap_children(command, channel);
    }
    if (ready[1].revents != 0) {
      const auto order = receive_order(channel);
      if (!order) _exit(1);  // the kernel ends a PID namespace with its init
      obey(*order, command, terminal);
    }
  }
}

}  // namespace cordon
