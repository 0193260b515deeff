#include "supervise/child.hpp"

#include <sys/wait.h>

#include <set>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

// SIGCHLD ends a wait at once. This bounds one that it just missed, and paces the clock.
constexpr int kTickMs = 20;

class ChildSupervisor {
 public:
  ChildSupervisor(pid_t child, Streams& streams, const Limits& limits, const Signals& signals)
      : child_(child), streams_(streams), limits_(limits), signals_(signals) {}
  ChildSupervisor(const ChildSupervisor&) = delete;
  ChildSupervisor& operator=(const ChildSupervisor&) = delete;
  ~ChildSupervisor() {
    if (!reaped_) end_group();
  }

  void run(Receipt& receipt) {
    while (!has_ended()) wait_once();
    const int status = end_group();
    receipt.usage.wall_ms = monotonic_ms() - started_at_;
    while (streams_.drain() && !cause_ && passed_on_.empty()) wait_once();
    if (streams_.over_limit()) end(ResourceExhausted{"output"});
    if (const int error = streams_.write_error()) {
      end(BackendFailed{concat("cannot write the command's output: ", error_text(error))});
    }
    if (!WIFSIGNALED(status)) end(Exited{WEXITSTATUS(status)});
    if (passed_on_.contains(WTERMSIG(status))) end(Cancelled{WTERMSIG(status)});
    receipt.outcome = cause_.value_or(Signaled{WTERMSIG(status)});
    receipt.asked_to_end = asked_to_end_;
  }

 private:
  // It is left unreaped, so that its number still names its group and nobody else's.
  bool has_ended() const {
    siginfo_t ended{};
    check(retry([&] { return waitid(P_PID, child_, &ended, WEXITED | WNOHANG | WNOWAIT); }),
          "wait for the command");
    return ended.si_pid != 0;
  }

  int end_group() {
    kill(-child_, SIGKILL);
    int status = 0;
    retry([&] { return waitpid(child_, &status, 0); });
    reaped_ = true;
    return status;
  }

  void signal_group(int number) const {
    if (!reaped_) kill(-child_, number);
  }

  // The first cause wins.
  void end(Outcome cause) {
    if (!cause_) cause_ = std::move(cause);
    signal_group(SIGKILL);
  }

  void wait_once() {
    std::vector<pollfd> ready{{signals_.fd(), POLLIN}};
    streams_.add_interests(ready);
    if (poll(ready.data(), ready.size(), kTickMs) > 0)
      streams_.advance(std::span(ready).subspan(1));
    const uint64_t now = monotonic_ms();
    if (const auto signal = signals_.take()) take(signal->number, now);
    if (streams_.over_limit()) end(ResourceExhausted{"output"});
    if (is_limited(limits_.timeout) && now - started_at_ >= *limits_.timeout) end(TimedOut{});
    if (asked_to_end_ != 0 && now - asked_at_ >= kGraceMs) end(Cancelled{asked_to_end_});
  }

  void take(int number, uint64_t now) {
    if (number != SIGTSTP) signal_group(number);
    if (!asks_to_end(number)) return;
    if (passed_on_.empty()) asked_at_ = now;
    passed_on_.insert(asked_to_end_ = number);
  }

  const pid_t child_;
  Streams& streams_;
  const Limits& limits_;
  const Signals& signals_;
  const uint64_t started_at_ = monotonic_ms();
  std::optional<Outcome> cause_;
  std::set<int> passed_on_;
  int asked_to_end_ = 0;
  uint64_t asked_at_ = 0;
  bool reaped_ = false;
};

}  // namespace

void supervise_child(HostCommand command, const Stdio& stdio, const Limits& limits,
                     const Signals& signals, Receipt& receipt) {
  Streams streams(stdio, {.output = limits.output, .has_terminal = false, .mounts_stdin = false});
  for (int number = 0; number < 3; ++number) command.descriptors[number] = streams.inside()[number];
  command.own_session = true;
  std::signal(SIGCHLD, [](int) {});
  ChildSupervisor supervisor(spawn(command), streams, limits, signals);
  streams.close_inside_ends();
  supervisor.run(receipt);
}

}  // namespace cordon
