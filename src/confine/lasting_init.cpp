#include "confine/lasting_init.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include <set>

#include "base/file.hpp"
#include "base/message.hpp"
#include "base/units.hpp"
#include "confine/descendants.hpp"
#include "confine/host_memory.hpp"
#include "confine/parent.hpp"
#include "confine/reaper.hpp"
#include "confine/report.hpp"

namespace cordon {
namespace {

// By then the last command's client has exited, and does not have to share the CPUs.
constexpr uint64_t kSpareAfterMs = 3;

class LastingInit {
 public:
  LastingInit(const Plan& plan, const SharedByCommands& shared, InitChannels channels)
      : plan_(plan),
        shared_(shared),
        channel_(channels.supervisor),
        children_(channels.children),
        entries_(channels.entries) {}

  [[noreturn]] void run() {
    check(fchdir(shared_.proc.get()), "enter", "/proc");
    // No descriptor that arrives may get the number of a command's stream.
    for (int stream = 0; stream < 3; ++stream)
      check(dup2(shared_.proc.get(), stream), "set up stdio");
    for (bool was_busy = true;;) {
      if (has_orphans_) has_orphans_ = kill_children_but(parents_, ".");
      const bool is_busy = !parents_.empty() || has_orphans_;
      if (!is_busy && asked_to_end_ != 0) end(asked_to_end_);
      if (is_busy != std::exchange(was_busy, is_busy))
        send_report(channel_, {is_busy ? InitReport::kBusy : InitReport::kIdle});
      Poller poller;
      poller.on_readable(children_, [&] { reap_children(); });
      poller.on_readable(channel_, [&] { obey(receive_order(channel_)); });
      poller.on_readable(entries_.get(), [&] { admit(); });
      poller.wake_at(std::min(ordered_deadline(), spare_at_));
      if (has_orphans_) poller.wake_at(monotonic_ms() + kKillAgainMs);
      poller.wait();
      if (monotonic_ms() >= ordered_deadline()) end(SIGKILL, /*timed_out=*/true);
      if (monotonic_ms() >= spare_at_) fork_spare();
    }
  }

 private:
  // If this fails, the client finds its channel closed, and says so.
  void admit() try {
    if (!entries_) return;
    std::vector<Fd> descriptors;
    const auto entry = receive_entry(entries_.get(), descriptors);
    if (!entry) return entries_.reset();
    wants_spare_ = plan_.filter.is_builtin() && entry->lifetime < 0 && entry->users < 0;
    if (wants_spare_ && spare_ != 0 && send_entry(to_spare_.get(), *entry)) {
      parents_.insert(std::exchange(spare_, 0));
    } else {
      parents_.insert(fork_parent([&] { become_command_parent(plan_, shared_, *entry); }));
    }
  } catch (const SystemError&) {
    // Processes or descriptors have run out.
  }

  // The next command is likely to be like the last, and then waits for no fork and no filter.
  void fork_spare() try {
    spare_at_ = kNever;
    if (!std::exchange(wants_spare_, false) || spare_ != 0 || !entries_) return;
    auto [ours, theirs] = make_channel();
    spare_ = fork_parent([&, init = theirs.get()] { become_spare_parent(plan_, shared_, init); });
    to_spare_ = std::move(ours);
  } catch (const SystemError&) {
    // The next command does without.
  }

  // Only init can set the score for memory kills, for its child to inherit. To kill init itself
  // would free next to nothing.
  pid_t fork_parent(const std::function<void()>& become_parent) const {
    set_oom_score(kFirstOomVictim);
    const pid_t parent = fork_with(0).pid;
    if (parent == 0) {
      try {
        become_parent();
      } catch (const std::exception&) {
        _exit(1);
      }
    }
    set_oom_score(own_oom_score_);
    return parent;
  }

  void set_oom_score(std::string_view score) const {
    [[maybe_unused]] const ssize_t written =
        write(shared_.oom_score.get(), score.data(), score.size());
  }

  // A command that kills or stops its parent must not escape its limits that way. Only then does
  // init get a child that is no parent.
  void reap_children() {
    signalfd_siginfo signal;
    check(read(children_, &signal, sizeof signal), "read a signal");
    int status = 0;
    for (pid_t child = 0;
         (child = wait4(-1, &status, WNOHANG | WUNTRACED | __WALL, nullptr)) > 0;) {
      if (WIFSTOPPED(status)) {
        kill(child, SIGKILL);
      } else if (child == spare_) {
        spare_ = 0;
        has_orphans_ = true;
      } else if (parents_.erase(child) > 0 && status != 0) {
        has_orphans_ = true;
      }
    }
    if (wants_spare_) spare_at_ = monotonic_ms() + kSpareAfterMs;
  }

  void obey(const std::optional<Order>& order) {
    if (!order) _exit(1);  // the kernel kills the rest
    if (order->kind == Order::kKillAll) end(SIGKILL);
    if (order->kind != Order::kSignalGroup || order->signal == SIGTSTP) return;
    if (order->signal != SIGCONT) {
      asked_to_end_ = order->signal;
      entries_.reset();
    }
    kill(-1, order->signal);  // the parents block it
  }

  [[noreturn]] void end(int signal, bool timed_out = false) {
    entries_.reset();
    kill_and_reap([] { kill(-1, SIGKILL); });
    report_end(channel_, signal, timed_out);
    while (receive_order(channel_)) continue;
    _exit(0);
  }

  const Plan& plan_;
  const SharedByCommands& shared_;
  const int channel_, children_;
  const std::string own_oom_score_ = shared_.oom_score ? read_all(shared_.oom_score.get()) : "";
  Fd entries_, to_spare_;
  pid_t spare_ = 0;  // a parent that has no command yet
  uint64_t spare_at_ = kNever;
  std::set<pid_t> parents_;
  bool has_orphans_ = false, wants_spare_ = false;
  int asked_to_end_ = 0;
};

}  // namespace

void serve_entries(const Plan& plan, const SharedByCommands& shared, InitChannels channels) {
  LastingInit(plan, shared, channels).run();
}

}  // namespace cordon
