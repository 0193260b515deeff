#include "supervise/child.hpp"

#include <sys/wait.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

// SIGCHLD ends a wait at once. This bounds one that it just missed, and paces the clock.
constexpr int kTickMs = 20;

// Kills a process group if this process dies first.
class Watchdog {
 public:
  explicit Watchdog(pid_t group)
      : process_(
            spawn({.arguments = {"/bin/sh", "-c", concat("read line; kill -s KILL -- -", group)},
                   .descriptors = {{0, parent_alive_.read.get()}},
                   .own_session = true})
                .detach()) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    kill(process_, SIGKILL);
    retry([&] { return waitpid(process_, nullptr, 0); });
  }

 private:
  const Pipe parent_alive_ = make_pipe();
  const pid_t process_;
};

// For as long as it lives, a child's end interrupts poll().
struct WakeOnChild {
  ~WakeOnChild() { std::signal(SIGCHLD, SIG_DFL); }
  WakeOnChild() {
    std::signal(SIGCHLD, [](int) {});
  }
};

class ChildSupervisor {
 public:
  ChildSupervisor(const ChildRun& run, Streams& streams)
      : run_(run), streams_(streams), child_(spawn(run.command).detach()) {}
  ChildSupervisor(const ChildSupervisor&) = delete;
  ChildSupervisor& operator=(const ChildSupervisor&) = delete;
  ~ChildSupervisor() {
    if (!reaped_) end_group();
  }

  void run(Receipt& receipt) {
    streams_.close_inside_ends();
    watchdog_.emplace(child_);
    run_.release();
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
    // macOS reports a stopped child here too.
    return ended.si_pid != 0 && ended.si_code != CLD_STOPPED;
  }

  int end_group() {
    kill(-child_, SIGKILL);
    watchdog_.reset();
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
    std::vector<pollfd> ready{{run_.signals.fd(), POLLIN}};
    for (const Extension* extension : run_.extensions)
      ready.push_back({extension->descriptor(), POLLIN});
    const size_t first_stream = ready.size();
    streams_.add_interests(ready);
    if (poll(ready.data(), ready.size(), kTickMs) > 0) {
      for (size_t i = 1; i < first_stream; ++i) {
        if (ready[i].revents != 0) run_.extensions[i - 1]->on_ready();
      }
      streams_.advance(std::span(ready).subspan(first_stream));
    }
    const uint64_t now = monotonic_ms();
    if (const auto signal = run_.signals.take()) take(signal->number, now);
    if (streams_.over_limit()) end(ResourceExhausted{"output"});
    if (now - started_at_ >= run_.limits.timeout.value_or(kNoLimit)) end(TimedOut{});
    if (asked_to_end_ != 0 && now - asked_at_ >= kGraceMs) end(Cancelled{asked_to_end_});
  }

  void take(int number, uint64_t now) {
    if (number != SIGTSTP) signal_group(number);
    if (!asks_to_end(number)) return;
    if (passed_on_.empty()) asked_at_ = now;
    passed_on_.insert(asked_to_end_ = number);
  }

  const ChildRun& run_;
  Streams& streams_;
  const WakeOnChild wake_;
  const pid_t child_;
  std::optional<Watchdog> watchdog_;
  const uint64_t started_at_ = monotonic_ms();
  std::optional<Outcome> cause_;
  std::set<int> passed_on_;
  int asked_to_end_ = 0;
  uint64_t asked_at_ = 0;
  bool reaped_ = false;
};

}  // namespace

void supervise_child(ChildRun run, Receipt& receipt) {
  Streams streams(run.stdio,
                  {.output = run.limits.output, .has_terminal = false, .mounts_stdin = false});
  for (int number = 0; number < 3; ++number)
    run.command.descriptors[number] = streams.inside()[number];
  run.command.own_session = true;
  ChildSupervisor(run, streams).run(receipt);
}

}  // namespace cordon
