#include "supervise/supervisor.hpp"

#include <sys/wait.h>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/units.hpp"

namespace cordon {

void Supervisor::start_clock() {
  started_at_ = monotonic_ms();
  if (!run_.began_ms) run_.began_ms = started_at_;
  if (is_limited(run_.limits.cpu_time)) cpu_check_at_ = 0;
}

uint64_t Supervisor::deadline() const {
  return run_.began_ms && is_limited(run_.limits.timeout) ? *run_.began_ms + *run_.limits.timeout
                                                          : kNever;
}

uint64_t Supervisor::next_wake() const {
  if (cause_) return status_ ? drop_output_at_ : abandon_at_;
  if (status_) return std::min({kill_at_, deadline(), drop_output_at_});
  return std::min({kill_at_, deadline(), cpu_check_at_, next_check()});
}

void Supervisor::wait_once() {
  Poller poller;
  // Input that a failed launch took would be lost to the next one.
  if (run_.streams) run_.streams->watch(poller, /*with_input=*/is_built_);
  poller.on_readable(run_.signals.fd(), [&] {
    const auto signal = run_.signals.take();
    if (signal && status_ && asks_to_end(signal->number)) drop_output_at_ = monotonic_ms();
    if (signal) forward(*signal);
  });
  if (!status_ && run_.cgroup) {
    poller.watch(run_.cgroup->memory_alarm(), [&](short) {
      if (run_.cgroup->killed_for_memory()) end(out_of_memory());
    });
  }
  for (Extension* extension : run_.extensions) {
    if (status_ || !is_built_) break;
    poller.on_readable(extension->descriptor(), [extension] { extension->on_ready(); });
  }
  watch(poller);
  poller.wake_at(next_wake());
  poller.wait();
}

void Supervisor::step() {
  wait_once();
  enforce_limits();
}

void Supervisor::enforce_limits() {
  if (run_.streams && run_.streams->over_limit()) end(ResourceExhausted{"output"});
  if (run_.streams && run_.streams->input_is_torn()) {
    end(
        BackendFailed{"another process read from the pipe on stdin while the command did, so both "
                      "may have the same bytes; give each its own, or share it with --keep-fd 0"});
  }
  if (status_) return;
  const uint64_t now = monotonic_ms();
  if (now >= deadline()) end(TimedOut{});
  if (monotonic_ms() >= abandon_at_) is_lost_ = is_abandoned_ = true;
  if (!started_at_) return;
  if (!cause_) check_limits();
  if (now >= kill_at_) end(Cancelled{cancelled_by_});
  if (now >= cpu_check_at_) enforce_cpu_time();
}

void Supervisor::enforce_cpu_time() {
  const uint64_t limit = run_.limits.cpu_time.value_or(0);
  const uint64_t used = run_.cgroup->cpu_ms().value_or(UINT64_MAX);
  if (used >= limit) return end(ResourceExhausted{"cpu_time"});
  // The CPU time cannot run out sooner than with every CPU busy.
  static const uint64_t cpus = std::max(sysconf(_SC_NPROCESSORS_CONF), 1L);
  cpu_check_at_ = monotonic_ms() + std::max<uint64_t>((limit - used) / cpus, 5);
}

void Supervisor::end(Outcome cause) {
  if (cause_) return;
  cause_ = std::move(cause);
  kill_all();
  if (has_timed_out() || std::holds_alternative<Cancelled>(*cause_)) {
    abandon_at_ = monotonic_ms() + (is_built_ ? kKillPatienceMs : 0);
  }
}

void Supervisor::note_request_to_end(Signals::Received signal) {
  requests_to_end_.insert(asked_to_end_ = signal.number);
  // A program may take Ctrl-C and carry on, as it could without a sandbox.
  if (signal.from_keyboard || kill_at_ != kNever) return;
  kill_at_ = monotonic_ms() + kGraceMs;
  cancelled_by_ = signal.number;
}

// The kernel also kills in the run's cgroup when one above it, or the host, runs out.
ResourceExhausted Supervisor::out_of_memory() const {
  const uint64_t limit = run_.limits.memory.value_or(0);
  const uint64_t slack = std::max<uint64_t>(limit / 16, 4 << 20);
  return {"memory", run_.cgroup->peak_memory().value_or(limit) + slack < limit};
}

void Supervisor::wait_for_end(Usage& usage) {
  while (is_running()) step();
  // A run that timed out shows all of the time that the limit counted.
  if (const auto since = has_timed_out() && started_at_ ? run_.began_ms : started_at_) {
    usage.wall_ms = monotonic_ms() - *since;
  }
}

// A reader may take its time, as without a sandbox, unless the run is already being cut short.
void Supervisor::drain_output() {
  run_.streams->settle_input();
  if (!status_) return;
  while (run_.streams->drain()) {
    const uint64_t now = monotonic_ms();
    if (!cause_ && now >= deadline()) cause_ = TimedOut{};
    if (drop_output_at_ == kNever && (kill_at_ != kNever || has_timed_out())) {
      drop_output_at_ = now + 500;
      kill_at_ = kNever;
    }
    if (now >= drop_output_at_) {
      if (!cause_ && !requests_to_end_.empty()) cause_ = Cancelled{*requests_to_end_.begin()};
      return;
    }
    wait_once();
  }
  enforce_limits();
}

void Supervisor::read_cgroup(Usage& usage) {
  Cgroup* const cgroup = run_.cgroup;
  if (!cgroup) return;
  if (!cause_ && cgroup->killed_for_memory()) cause_ = out_of_memory();
  if (const auto cpu_ms = cgroup->cpu_ms()) usage.cpu_ms = cpu_ms;
  usage.peak_memory_bytes = cgroup->peak_memory();
  usage.pids_limit_hit = cgroup->pids_limit_hit();
}

Outcome Supervisor::outcome() const {
  if (cause_) return *cause_;
  if (const int error = run_.streams ? run_.streams->write_error() : 0) {
    return BackendFailed{concat("cannot write the command's output: ", error_text(error))};
  }
  if (!status_) return BackendFailed{"its init process was killed"};
  if (!WIFSIGNALED(*status_)) return Exited{WEXITSTATUS(*status_)};
  const int signal = WTERMSIG(*status_);
  return requests_to_end_.contains(signal) ? Outcome(Cancelled{signal}) : Signaled{signal};
}

}  // namespace cordon
