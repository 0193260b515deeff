#include "supervise/supervisor.hpp"

#include <sys/wait.h>

#include <climits>
#include <cstring>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "supervise/call_listener.hpp"
#include "supervise/name_server.hpp"

namespace cordon {
namespace {

class Supervisor {
 public:
  explicit Supervisor(const Watch& watch)
      : watch_(watch), streams_(watch.streams), terminal_(streams_.terminal()) {}

  Ending run() && {
    while (!status_ && !ending_.failure && !broken_) {
      wait_once();
      enforce_limits();
    }
    // A run that timed out shows all of the time that the limit counted.
    const bool timed_out = cause_ && std::holds_alternative<TimedOut>(*cause_);
    if (started_at_)
      ending_.usage.wall_ms = monotonic_ms() - *(timed_out ? clock_began_ : started_at_);
    if (terminal_) terminal_->release();
    terminal_ = nullptr;
    streams_.settle_input();
    drain_output();
    conclude();
    return std::move(ending_);
  }

 private:
  enum Source { kChannel, kSignals, kNameServer, kMemory, kTerminal, kCalls, kDisk, kExtensions };

  void wait_once() {
    const bool live = !status_;
    std::vector<pollfd> ready{{live ? watch_.sandbox.channel.get() : -1, POLLIN},
                              {watch_.signals.fd(), POLLIN},
                              {name_server_.get(), POLLIN},
                              live && watch_.cgroup ? watch_.cgroup->memory_alarm() : pollfd{-1},
                              terminal_ ? terminal_->interest() : pollfd{-1},
                              {listener_.get(), POLLIN},
                              {live && watch_.disk ? watch_.disk->descriptor() : -1, POLLIN}};
    for (const Extension* extension : watch_.extensions) {
      ready.push_back({live && ending_.built ? extension->descriptor() : -1, POLLIN});
    }
    const size_t first_pump = ready.size();
    streams_.add_interests(ready);
    // Input that a failed launch took would be lost to the next.
    if (!ending_.built) ready[first_pump].fd = ready[kTerminal].fd = -1;
    uint64_t wait_ms = time_to_next_check().value_or(INT_MAX);
    if (terminal_ && terminal_->awaits_foreground()) wait_ms = std::min<uint64_t>(wait_ms, 100);
    if (poll(ready.data(), ready.size(), static_cast<int>(std::min<uint64_t>(wait_ms, INT_MAX))) <
        0) {
      if (errno != EINTR) throw_errno("wait for the sandbox");
      return;
    }

    streams_.advance(std::span(ready).subspan(first_pump));
    if (ready[kSignals].revents != 0) take_signal();
    if (ready[kNameServer].revents != 0) refuse_look_up(name_server_.get(), ending_.unresolved);
    if (ready[kMemory].revents != 0 && watch_.cgroup->killed_for_memory()) {
      end(out_of_memory());
    }
    if (ready[kDisk].revents != 0) watch_.disk->take_count();
    if (ready[kTerminal].revents != 0 && terminal_->advance(ready[kTerminal].revents))
      give_terminal();
    if (terminal_ && terminal_->awaits_foreground()) terminal_->update();
    for (size_t i = 0; i < watch_.extensions.size(); ++i) {
      if (ready[kExtensions + i].revents != 0) watch_.extensions[i]->on_ready();
    }
    if ((ready[kCalls].revents & POLLIN) != 0) {
      serve_call(listener_.get(), watch_.filter, watch_.extensions);
    } else if (ready[kCalls].revents != 0) {
      listener_.reset();  // no process is left under the filter
    }
    if (ready[kChannel].revents != 0) take_report();
  }

  void order(Order::Kind kind, int signal = 0) const {
    Order message{kind, signal};
    if (const auto at = deadline(); at && (kind == Order::kStart || kind == Order::kSetClock)) {
      message.time_left_ms = *at - std::min(monotonic_ms(), *at) + 1;
    }
    send_message(watch_.sandbox.channel.get(),
                 {reinterpret_cast<const char*>(&message), sizeof message});
  }

  // The first cause wins.
  void end(Outcome cause) {
    if (cause_) return;
    cause_ = std::move(cause);
    order(Order::kKillAll);
    if (std::holds_alternative<TimedOut>(*cause_) || std::holds_alternative<Cancelled>(*cause_)) {
      abandon_at_ = monotonic_ms() + (ending_.built ? kKillPatienceMs : 0);
    }
  }

  std::optional<uint64_t> deadline() const {
    if (!clock_began_ || !is_limited(watch_.limits.timeout)) return std::nullopt;
    return *clock_began_ + *watch_.limits.timeout;
  }

  // The kernel also kills in the run's cgroup when one above it, or the host, runs out.
  ResourceExhausted out_of_memory() const {
    const uint64_t limit = watch_.limits.memory.value_or(0);
    const uint64_t slack = std::max<uint64_t>(limit / 16, 4 << 20);
    return {"memory", watch_.cgroup->peak_memory().value_or(limit) + slack < limit};
  }

  void take_report() {
    Message message = receive_message(watch_.sandbox.channel.get(), sizeof(InitReport));
    InitReport report{};
    broken_ = message.bytes.size() != sizeof report;
    if (broken_) return;
    std::memcpy(&report, message.bytes.data(), sizeof report);
    Fd descriptor = message.descriptors.empty() ? Fd() : std::move(message.descriptors[0]);
    switch (report.kind) {
      case InitReport::kTerminal:
        return streams_.attach_terminal(std::move(descriptor));
      case InitReport::kStdin:
        return streams_.attach_stdin(std::move(descriptor));
      case InitReport::kSpace:
        return watch_.disk->attach(std::move(descriptor), std::move(message.descriptors.at(1)));
      case InitReport::kRoot:
        ending_.root = std::move(descriptor);
        ending_.mounts = std::move(message.descriptors.at(1));
        return;
      case InitReport::kBuilt:
        name_server_ = std::move(descriptor);
        return start();
      case InitReport::kListener:
        listener_ = std::move(descriptor);
        return;
      case InitReport::kFailed:
      case InitReport::kNotStarted:
        ending_.failure = report;
        ending_.built = report.kind == InitReport::kNotStarted;  // this can overtake kBuilt
        return;
      case InitReport::kStopped:
        return follow_stop(report.code);
      case InitReport::kEnded:
        status_ = report.code;
        ending_.emptied = true;
        for (Extension* extension : watch_.extensions) extension->on_emptied();
        ending_.usage.cpu_ms = report.cpu_ms;
        ending_.usage.private_full = report.private_full;
        if (report.timed_out && !cause_) cause_ = TimedOut{};
        return;
    }
  }

  void start() {
    ending_.built = true;
    for (Extension* extension : watch_.extensions) {
      extension->attach({watch_.sandbox.init, watch_.sandbox.pidfd.get(), name_server_,
                         ending_.root.get(), ending_.mounts.get()});
    }
    // A warm sandbox does the rest of its set-up, and then waits for the words of its command.
    if (watch_.before_start) {
      if (watch_.hold) order(Order::kStart);
      watch_.before_start();
      oom_kills_ = outer_oom_kills();
    }
    if (watch_.disk) watch_.disk->begin();
    started_at_ = monotonic_ms();
    if (!clock_began_) clock_began_ = started_at_;
    if (watch_.hold) order(watch_.before_start ? Order::kSetClock : Order::kStart);
    if (watch_.on_built) watch_.on_built();
  }

  std::optional<uint64_t> time_to_next_check() const {
    std::optional<uint64_t> next;
    const uint64_t now = monotonic_ms();
    const auto consider = [&](uint64_t at) {
      next = std::min(next.value_or(UINT64_MAX), at > now ? at - now : 0);
    };
    if (kill_at_ && !cause_) consider(*kill_at_);
    if (const auto at = deadline(); at && !cause_) consider(*at);
    if (abandon_at_ && !status_) consider(*abandon_at_);
    if (const auto at = watch_.disk ? watch_.disk->next_check() : std::nullopt) {
      if (!cause_ && !status_) consider(*at);
    }
    if (started_at_ && !cause_ && !status_ && is_limited(watch_.limits.cpu_time))
      consider(cpu_check_at_);
    if (give_up_at_) consider(*give_up_at_);
    return next;
  }

  void enforce_limits() {
    const uint64_t now = monotonic_ms();
    const Limits& limits = watch_.limits;
    if (streams_.over_limit()) end(ResourceExhausted{"output"});
    if (streams_.input_is_torn()) {
      end(BackendFailed{
          "another process read from the pipe on stdin while the command did, so both "
          "may have the same bytes; give each its own, or share it with --keep-fd 0"});
    }
    if (status_) return;
    if (now >= deadline().value_or(UINT64_MAX)) end(TimedOut{});
    // A process that waits for a hung file system does not end, even of SIGKILL.
    if (abandon_at_ && monotonic_ms() >= *abandon_at_) broken_ = ending_.abandoned = true;
    if (!started_at_) return;
    if (auto full = watch_.disk && !cause_ ? watch_.disk->check() : std::nullopt) end(*full);
    if (kill_at_ && now >= *kill_at_) end(Cancelled{cancelled_by_});
    if (is_limited(limits.cpu_time) && now >= cpu_check_at_) {
      const uint64_t used = watch_.cgroup->cpu_ms().value_or(UINT64_MAX);
      if (used >= *limits.cpu_time) return end(ResourceExhausted{"cpu_time"});
      // It cannot run out sooner than with every CPU busy.
      static const uint64_t cpus = std::max(sysconf(_SC_NPROCESSORS_CONF), 1L);
      cpu_check_at_ = now + std::max<uint64_t>((*limits.cpu_time - used) / cpus, 5);
    }
  }

  void take_signal() {
    const auto signal = watch_.signals.take();
    if (!signal) return;
    if (asks_to_end(signal->number)) {
      if (status_) give_up_at_ = monotonic_ms();
      if (watch_.hold && !ending_.built) {
        cause_ = Cancelled{signal->number};
        broken_ = true;
      }
      passed_on_.insert(signal->number);
      ending_.asked_to_end = signal->number;
      typed_interrupt_ = typed_interrupt_ || (signal->from_keyboard && signal->number == SIGINT);
      order(Order::kSignalGroup, signal->number);
      order(Order::kSignalGroup, SIGCONT);
      // A program may take Ctrl-C and carry on, as it could without a sandbox.
      if (!signal->from_keyboard && !kill_at_) {
        kill_at_ = monotonic_ms() + kGraceMs;
        cancelled_by_ = signal->number;
      }
    } else if (signal->number == SIGTSTP) {
      order(Order::kSignalGroup, SIGTSTP);
      pause_with_command(SIGTSTP, false);
    } else if (signal->number == SIGWINCH || signal->number == SIGCONT) {
      if (terminal_) terminal_->copy_size();
    } else {
      order(Order::kSignalCommand, signal->number);
    }
  }

  void give_terminal() {
    terminal_->give_to_command();
    terminal_->update();
    order(Order::kForeground);
  }

  void follow_stop(int signal) {
    if (!terminal_ || cause_) return;
    if (signal == SIGTTIN || signal == SIGTTOU) {
      // As a background job would: it stops until a shell brings it to the foreground.
      if (!terminal_->in_foreground()) suspend(signal, false, time_to_next_check());
      give_terminal();
    } else if (terminal_->is_relaying() && std::exchange(expected_stops_, 0) == 0) {
      pause_with_command(SIGTSTP, terminal_->take_typed(VSUSP));
      expected_stops_ = 0;
    }
  }

  void pause_with_command(int signal, bool whole_job) {
    if (terminal_) terminal_->release();
    suspend(signal, whole_job, time_to_next_check());
    if (terminal_) terminal_->update();
    order(Order::kSignalGroup, SIGCONT);
    expected_stops_ = 1;  // init's report of this stop is still to be read
  }

  // A reader may take its time, as without a sandbox, unless the run is already being cut short.
  void drain_output() {
    if (!status_) return;
    while (streams_.drain()) {
      const uint64_t now = monotonic_ms();
      if (!cause_ && is_limited(watch_.limits.timeout) && time_to_next_check() == 0)
        cause_ = TimedOut{};
      if (!give_up_at_ && (kill_at_ || (cause_ && std::holds_alternative<TimedOut>(*cause_)))) {
        give_up_at_ = now + 500;
        kill_at_.reset();
      }
      if (give_up_at_ && now >= *give_up_at_) {
        if (!cause_ && !passed_on_.empty()) cause_ = Cancelled{*passed_on_.begin()};
        return;
      }
      wait_once();
    }
    enforce_limits();
  }

  Outcome outcome_of_status(int status) {
    if (WIFSIGNALED(status)) {
      const int signal = WTERMSIG(status);
      Terminal* terminal = streams_.terminal();
      ending_.interrupted =
          signal == SIGINT && (typed_interrupt_ || (terminal && terminal->take_typed(VINTR)));
      if (passed_on_.contains(signal)) return Cancelled{signal};
      return Signaled{signal};
    }
    return Exited{WEXITSTATUS(status)};
  }

  uint64_t outer_oom_kills() const { return watch_.outer ? watch_.outer->oom_kills() : 0; }

  // The count is of the caller's whole cgroup, so only a death by SIGKILL is taken for the run's.
  void look_for_outer_kill() {
    if (watch_.outer) ending_.outer_limits = watch_.outer->summary();
    if (cause_ || status_ == 0 || ending_.failure || outer_oom_kills() <= oom_kills_) return;
    ending_.usage.outer_oom_kill = true;
    const int status = status_.value_or(SIGKILL);
    if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 128 + SIGKILL) {
      cause_ = ResourceExhausted{"memory", /*outer=*/true};
    }
  }

  void conclude() {
    if (Cgroup* cgroup = watch_.cgroup) {
      if (!cause_ && cgroup->killed_for_memory()) cause_ = out_of_memory();
      if (const auto cpu_ms = cgroup->cpu_ms()) ending_.usage.cpu_ms = cpu_ms;
      ending_.usage.peak_memory_bytes = cgroup->peak_memory();
      ending_.usage.pids_limit_hit = cgroup->pids_limit_hit();
    }
    look_for_outer_kill();
    if (watch_.disk && status_) {
      const auto full = watch_.disk->finish(*status_ != 0, ending_.usage);
      if (full && !cause_) cause_ = *full;
    }
    if (cause_) {
      ending_.failure.reset();
      ending_.outcome = *cause_;
    } else if (const int error = streams_.write_error()) {
      ending_.outcome =
          BackendFailed{concat("cannot write the command's output: ", error_text(error))};
    } else if (status_) {
      ending_.outcome = outcome_of_status(*status_);
    } else {
      ending_.outcome = BackendFailed{"its init process was killed"};
    }
  }

  const Watch& watch_;
  Streams& streams_;
  Terminal* terminal_;
  Fd name_server_, listener_;
  Ending ending_;
  std::optional<int> status_;  // the command's, once it and everything else have gone
  bool broken_ = false;
  std::optional<Outcome> cause_;
  std::optional<uint64_t> started_at_, kill_at_, give_up_at_, abandon_at_;
  std::optional<uint64_t> clock_began_ = watch_.began_ms;
  uint64_t oom_kills_ = outer_oom_kills();
  uint64_t cpu_check_at_ = 0;
  std::set<int> passed_on_;
  int cancelled_by_ = 0;
  int expected_stops_ = 0;
  bool typed_interrupt_ = false;
};

}  // namespace

Ending supervise(const Watch& watch) { return Supervisor(watch).run(); }

}  // namespace cordon
