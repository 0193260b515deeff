#include "runner/pool/pool.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "host/caller.hpp"
#include "runner/pool/worker.hpp"

namespace cordon {
namespace {

constexpr size_t kRecentPolicies = 16;
constexpr size_t kLongestRecentPolicy = size_t{1} << 20;
constexpr rlim_t kFilesForRuns = 10240;  // the most on macOS
// A ticket takes five, and for each sandbox that is wanted there may be two.
constexpr rlim_t kFilesPerSpare = 16;

rlimit file_limit() {
  rlimit files{};
  check(getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  return files;
}

void wait_for_children() {
  while (retry([] { return waitpid(-1, nullptr, has_stuck_child() ? WNOHANG : 0); }) > 0) continue;
}

// A caller may have left these ignored or blocked, and a worker's runs depend on them.
void restore_signals() {
  unblock_signal(SIGIO);
  for (const int number : {SIGTERM, SIGCHLD}) std::signal(number, SIG_DFL);
}

}  // namespace

RunRequest settle_base(RunRequest base) {
  base.policy = with_extended(std::move(base.policy), current_caller().policy_search());
  // The rest stays open: a relative mask belongs to whichever workspace a request names.
  const Policy resolved = resolved_policy(base);
  base.policy.workspace.path = resolved.workspace.path;
  base.policy.backend = resolved.backend;
  return base;
}

WarmPool::WarmPool(RunRequest base, size_t size)
    : base_(std::move(base)),
      files_(file_limit()),
      size_(base_.policy.backend == BackendKind::kNative
                ? std::min<rlim_t>(size, files_.rlim_max / kFilesPerSpare)
                : 0),
      folder_(current_caller().folder),
      returns_(make_channel()) {
  const rlim_t wanted = kFilesForRuns + size_ * kFilesPerSpare;
  const rlimit raised{std::clamp(wanted, files_.rlim_cur, files_.rlim_max), files_.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  std::signal(SIGCHLD, SIG_IGN);  // the kernel reaps the workers
  maintain();
}

WarmPool::~WarmPool() {
  wind_down();
  sandboxes_.first.reset();
  wait_for_children();
}

void WarmPool::wind_down() {
  size_ = 0;
  returns_ = std::pair<Fd, Fd>();
  spares_.clear();
}

Ticket WarmPool::take(const Task& task, std::array<Fd, 3> streams) {
  if (task.kind != Task::kRun) return start_sandbox_worker(task, std::move(streams));
  const std::string& policy = task.policy;
  if (size_ == 0 || streams[0] || streams[1] || streams[2]) {
    return start_worker(policy, std::nullopt, false, std::move(streams));
  }
  const auto recent = std::ranges::find(recent_, policy, &Recent::policy);
  if (!policy.empty() && recent == recent_.end()) {
    if (policy.size() <= kLongestRecentPolicy) recent_.push_back({policy, ++labels_});
    if (recent_.size() > kRecentPolicies) recent_.pop_front();
    return start_worker(policy, std::nullopt, false);
  }
  const uint64_t label = policy.empty() ? 0 : recent->label;
  if (label != 0 || spares_.empty()) collect_returns();
  for (auto spare = spares_.begin(); spare != spares_.end();) {
    if (spare->label != label) {
      ++spare;
      continue;
    }
    Ticket ticket = std::move(spare->ticket);
    spare = spares_.erase(spare);
    if (!is_readable(ticket.channel.get())) return ticket;  // else its worker has been killed
  }
  return start_worker(policy, label, false);
}

void WarmPool::maintain() {
  collect_returns();
  const auto is_base = [](const Spare& spare) { return spare.label == 0; };
  size_t of_base = std::count_if(spares_.begin(), spares_.end(), is_base);
  try {
    for (; of_base < size_; ++of_base) spares_.push_back({start_worker("", 0, true), 0});
  } catch (const SystemError&) {
    // Processes or descriptors have run out. If that lasts, take() says so.
  }
  // Workers that were busy come back on top of those that stood in for them.
  for (auto spare = spares_.begin(); spares_.size() > 2 * size_ + 2;) {
    if (is_base(*spare) && of_base <= size_) {
      ++spare;
      continue;
    }
    if (is_base(*spare)) --of_base;
    spare = spares_.erase(spare);
  }
}

void WarmPool::collect_returns() try {
  while (is_readable(descriptor())) {
    auto returned = receive_ticket(descriptor());
    if (returned) spares_.push_back({std::move(returned->first), returned->second});
  }
} catch (const SystemError&) {
  // Descriptors have run out. The ticket is dropped, which dismisses its worker.
}

// A worker without a label serves one run.
Ticket WarmPool::start_worker(const std::string& policy, std::optional<uint64_t> label, bool ahead,
                              std::array<Fd, 3> streams) {
  auto [ticket, ends] = make_ticket(std::move(streams));
  Process::fork("start a supervisor", [&, given = &ends] {
    work(policy, label, ahead, std::move(*given));
  }).detach();
  return std::move(ticket);
}

Ticket WarmPool::start_sandbox_worker(const Task& task, std::array<Fd, 3> streams) {
  if (task.kind == Task::kStart && !sandboxes_.first) sandboxes_ = make_channel();
  auto [ticket, ends] = make_ticket(std::move(streams));
  Process::fork("start a supervisor", [&, given = &ends] {
    become_worker(*given, sandboxes_.second.get());
    serve_sandbox_task({base_, folder_, task.policy, false}, task,
                       {owner_, sandboxes_.second.get()}, std::move(*given));
    wait_for_children();  // the supervisor of a sandbox that it has started
  }).detach();
  return std::move(ticket);
}

void WarmPool::become_worker(const WorkerEnds& ends, int also_kept) const {
  part_from_parent({0, 1, 2, also_kept, ends.channel.get(), ends.streams[0].get(),
                    ends.streams[1].get(), ends.streams[2].get()});
  if (getppid() != owner_) _exit(1);
  setsid();  // the terminal's signals are for the pool's owner
  restore_signals();
  setrlimit(RLIMIT_NOFILE, &files_);
}

void WarmPool::work(const std::string& policy, std::optional<uint64_t> label, bool ahead,
                    WorkerEnds ends) const try {
  const int returns = returns_.second.get();
  become_worker(ends, returns);
  WorkerState state;
  while (serve_ticket({base_, folder_, policy, ahead}, state, std::move(ends)) && label &&
         !has_stuck_child()) {
    // This comes first, or the pool would start a worker while the kernel frees the last sandbox.
    auto [ticket, next] = make_ticket();
    if (!send_ticket(returns, std::exchange(ticket, {}), *label)) break;
    state.sandbox.reset();
    wait_for_children();
    ends = std::move(next);
    ahead = true;
  }
  state.sandbox.reset();
  wait_for_children();
  _exit(0);
} catch (...) {
  _exit(1);  // the ticket's holder reports a supervisor that is gone
}

}  // namespace cordon
