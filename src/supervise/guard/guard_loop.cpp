#include "supervise/guard/guard_loop.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "confine/mount_api.hpp"
#include "supervise/guard/folder_events.hpp"
#include "supervise/guard/git_view_updater.hpp"
#include "supervise/guard/guard_tree.hpp"

namespace cordon {
namespace {

// Work that is not urgent starts this late, so that most runs end before it costs them anything.
constexpr uint64_t kFollowAfterMs = 2, kFirstRoundMs = 20;
// A round looks through the whole workspace. It may take a fiftieth of one CPU.
constexpr uint64_t kShortestRoundMs = 100, kLongestRoundMs = 2000, kRoundShare = 50;
constexpr uint64_t kOpenFilesMs = 20, kRetryMs = 20;
// If the supervisor dies before it can name the sandbox, that is given so long to die too.
constexpr uint64_t kUnnamedSandboxMs = 200;

// Counts how often in a row some work has failed. A busy host can make it fail for a moment, but
// the run must end if it keeps failing. The count matters where this process gets little CPU time.
class Failures {
 public:
  void clear() { count_ = 0; }
  void add(const std::string& path, const char* what, const std::exception& error) {
    if (count_++ == 0) first_ms_ = monotonic_ms();
    if (count_ >= 20 && monotonic_ms() >= first_ms_ + 2000)
      throw GuardLost(path, concat(what, ": ", error.what()));
  }

 private:
  uint64_t count_ = 0, first_ms_ = 0;
};

void leave_supervisor(const GuardJob& job) {
  // A signal for the supervisor's whole group must not end this process with it.
  setsid();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::vector<int> kept = job.sanitizer.descriptors();
  kept.insert(kept.end(), {job.channel, STDERR_FILENO});
  close_all_but(std::move(kept));
  umask(022);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Since Linux 6.12, a process with a short time slice goes ahead of others when it wakes.
void wake_promptly() {
  if (geteuid() == 0) {
    setpriority(PRIO_PROCESS, 0, -20);
    // Where the scheduler groups processes by session, only the group's priority counts.
    const Fd group(open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC));
    [[maybe_unused]] const ssize_t written = group ? write(group.get(), "-20", 3) : 0;
  }
  struct {
    uint32_t size = 48, policy = 0;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    uint32_t priority = 0;
    uint64_t slice_ns = 100'000, deadline = 0, period = 0;
  } attributes;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

// The stamp changes whenever git writes the index or the settings.
std::string stamp_of(const std::string& git_folder) {
  std::string stamp;
  for (const char* name : {"index", "config", "config.worktree", "../../config"}) {
    struct stat status {};
    if (name[0] == '.' && base_name(parent_path(git_folder)) != "worktrees") continue;
    if (stat(join_path(git_folder, name).c_str(), &status) < 0) continue;
    stamp += concat(status.st_ino, " ", status.st_ctim.tv_sec, " ", status.st_ctim.tv_nsec, " ");
  }
  return stamp;
}

class GuardLoop {
 public:
  GuardLoop(const GuardJob& job, Fd root, Fd mounts) : job_(job), sanitizer_(job.sanitizer) {
    if (!root) return;
    mounter_.emplace(std::move(root), std::move(mounts), job.plan);
    tree_.emplace(*mounter_, job.guards, sanitizer_,
                  [this](auto& target, auto& view) { follow(target, view); });
  }

  // Returns the order that ends the run, which is empty if the supervisor has died.
  std::string run() {
    wake_promptly();
    if (tree_) add_guards();
    const uint64_t start = monotonic_ms();
    update_at_ = start + kFollowAfterMs;
    for (round_at_ = start + kFirstRoundMs;;) {
      bool has_order = false;
      Poller poller;
      poller.on_readable(job_.channel, [&] { has_order = true; });
      poller.on_readable(events_.descriptor());
      poller.wake_at(std::min({round_at_, update_at_, indexes_at_, open_files_at_}));
      poller.wait();
      // This comes first, since a guard may have gone down in the run's last instant.
      serve_events();
      if (has_order) {
        Message order = receive_message(job_.channel);
        if (!obey(order)) return std::move(order.bytes);
      }
      const uint64_t now = monotonic_ms();
      if (now >= update_at_) follow_git();
      if (now >= indexes_at_) follow_indexes();
      if (now >= open_files_at_) check_open_files();
      if (now < round_at_) continue;
      make_round();
      const uint64_t pause =
          std::clamp((monotonic_ms() - now) * kRoundShare, kShortestRoundMs, kLongestRoundMs);
      round_at_ = is_idle_ ? kNever : monotonic_ms() + pause;
    }
  }

  std::map<std::string, uint64_t> finish() {
    find_workspace();
    return tree_ ? tree_->put_back() : std::map<std::string, uint64_t>();
  }

 private:
  struct View {
    GitViewUpdater updater;
    std::string target, source;
    bool is_due = true;
    Failures failures{};
    std::string last_source{};
  };
  struct Tree {
    std::string git_folder, stamp;
    std::set<std::string> submodules;
    Failures failures;
  };

  // Returns false for an order that ends the run. An idle sandbox gets one more round.
  bool obey(const Message& order) {
    if (order.bytes == kCheckNow) {
      find_workspace();
      sanitizer_.check_all(urgent_work_);
      sanitizer_.restore_checked_out();
      for (const auto& notice : sanitizer_.quarantine().take_notices(/*all=*/true))
        send_words(order.descriptors.at(0).get(), {notice});
      return true;
    }
    if (order.bytes != kSandboxIdle && order.bytes != kSandboxBusy) return false;
    is_idle_ = order.bytes == kSandboxIdle;
    round_at_ = std::min(round_at_, monotonic_ms() + kFirstRoundMs);
    return true;
  }

  void add_guards() {
    const HostFacts& facts = job_.facts;
    for (const Rule& rule : job_.guards.git_views())
      follow(rule.target, std::get<GitView>(rule.action));
    for (const HostPath& path : facts.absent_masks) tree_->add(path.real, Hide{});
    if (sanitizer_.has_work()) {
      for (const auto& tree : facts.git.submodules) tree_->add_submodule(tree, /*is_new=*/false);
      for (const auto& path : facts.git.absent_controls) {
        if (sanitizer_.is_configured(path)) tree_->add(path, Protect{});
      }
      for (const Checkout& checkout : facts.git.checkouts) trees_[checkout.tree];
      submodules_.insert(facts.git.submodules.begin(), facts.git.submodules.end());
    }
    tree_->check_all();
  }

  void follow(const std::string& target, const GitView& view) {
    views_.push_back(
        {{*mounter_, target, view, job_.guards.rules_beneath(target)}, target, view.source});
    update_at_ = 0;
  }

  // Puts guards back. This is the urgent work, which every longer task calls as it goes.
  void serve_events() {
    if (!tree_) return;
    const auto folders = events_.take();
    if (folders && folders->empty()) return;
    if (!folders) tree_->check_all();
    for (View& one : views_) {
      const auto is_its = [&](int folder) { return one.updater.watches(folder); };
      if (folders && std::none_of(folders->begin(), folders->end(), is_its)) continue;
      one.is_due = true;
      update_at_ = 0;
    }
    find_workspace();
    for (const int folder : folders.value_or(std::vector<int>())) tree_->check_folder(folder);
    if (tree_->has_open_files_to_check())
      open_files_at_ = std::min(open_files_at_, monotonic_ms() + kOpenFilesMs);
  }

  // The sandbox goes on showing a workspace that the host renames.
  void find_workspace() {
    if (!job_.facts.git.scan) return;
    const auto path = read_link(descriptor_path(job_.facts.git.scan->top()));
    if (path && path->starts_with('/')) sanitizer_.follow_move(*path);
  }

  void check_open_files() {
    tree_->check_open_files();
    open_files_at_ = tree_->has_open_files_to_check() ? monotonic_ms() + kOpenFilesMs : kNever;
  }

  void follow_git() {
    update_at_ = kNever;
    if (!tree_) return;
    find_workspace();
    // A later view at the same path has taken the place of an earlier one.
    std::set<std::string> targets;
    for (auto one = views_.end(); one != views_.begin();) {
      if (!targets.insert((--one)->target).second) one = views_.erase(one);
    }
    for (View& one : views_) {
      // If the workspace was renamed during the last update, that found nothing to watch.
      const std::string source = sanitizer_.now(one.source);
      const bool has_moved = std::exchange(one.last_source, source) != source;
      if (!std::exchange(one.is_due, false) && !has_moved) continue;
      try {
        one.updater.update(source, urgent_work_);
        one.failures.clear();
      } catch (const SystemError& error) {
        // Git may have changed the folder meanwhile, or the private folders may be full.
        one.failures.add(one.source, "the sandbox's view of it cannot be updated", error);
        one.is_due = true;
        update_at_ = std::min(update_at_, monotonic_ms() + kRetryMs);
      }
    }
    // The indexes wait a little: git may be about to replace a guarded path, which is more urgent.
    indexes_at_ = std::min(indexes_at_, monotonic_ms() + kRetryMs);
  }

  // The host's git may name a new submodule, hooks folder or included file at any time.
  void follow_indexes() {
    indexes_at_ = kNever;
    if (!sanitizer_.has_work()) return;
    bool has_changed = false;
    for (const auto& tree : submodules_) trees_[tree];
    for (auto& [path, tree] : trees_) {
      serve_events();
      if (!tree.git_folder.empty() && stamp_of(tree.git_folder) == tree.stamp) continue;
      has_changed = read_tree(path, tree) || has_changed;
    }
    if (!has_changed) return;
    has_host_edits_ = true;
    sanitizer_.restore_checked_out();
    std::set<std::string> named;
    for (const auto& entry : trees_)
      named.insert(entry.second.submodules.begin(), entry.second.submodules.end());
    for (const auto& tree : named) {
      if (!submodules_.contains(tree)) tree_->add_submodule(tree, /*is_new=*/true);
    }
    for (const auto& tree : submodules_) {
      if (named.contains(tree)) continue;
      // If no tree here holds the submodule, a repository around the workspace still names it.
      const auto holds_it = [&](const auto& other) {
        return other.first != tree && is_within(tree, other.first);
      };
      if (std::ranges::any_of(trees_, holds_it)) {
        tree_->remove_submodule(tree);
      } else {
        named.insert(tree);
      }
    }
    submodules_ = std::move(named);
    tree_->check_all(urgent_work_);
  }

  // Returns whether it has read the settings and the index.
  bool read_tree(const std::string& path, Tree& tree) try {
    Resolver resolver;
    const auto checkout = checkout_at(resolver, sanitizer_.now(path));
    tree.git_folder = checkout ? checkout->git_folder : "";
    if (!checkout) return false;
    const std::string stamp = stamp_of(tree.git_folder);
    for (const auto& added : sanitizer_.learn_configured(path)) tree_->add(added, Protect{});
    const Strings names = indexed_submodules(*checkout);
    tree.submodules.clear();
    for (const auto& name : names) {
      const std::string folder = normal_path(join_path(path, name));
      if (is_within(folder, path) && folder != path) tree.submodules.insert(folder);
    }
    tree.stamp = stamp;
    tree.failures.clear();
    return true;
  } catch (const Refusal& error) {
    tree.failures.add(path, "its submodules cannot be guarded", error);
    indexes_at_ = monotonic_ms() + kRetryMs;
    return false;
  }

  void make_round() {
    if (tree_) {
      if (!job_.guards.guards().empty()) mounter_->make_staging();
      tree_->check_all(urgent_work_);
      follow_git();
      follow_indexes();
      if (std::exchange(has_host_edits_, false))
        sanitizer_.remember_guarded([&](const auto& path) { return tree_->is_up(path); });
      if (tree_->has_open_files_to_check()) check_open_files();
    }
    find_workspace();
    // Notices come after this, so that the user is not told of a file that a checkout wrote.
    // There are too few of them to fill the channel, whereas the command can fill stderr.
    sanitizer_.restore_checked_out();
    for (const auto& notice : sanitizer_.quarantine().take_notices(/*all=*/false))
      send_words(job_.channel, {notice});
    sanitizer_.check_all(urgent_work_);
  }

  const GuardJob& job_;
  GitSanitizer& sanitizer_;
  FolderEvents events_;
  std::optional<Mounter> mounter_;
  std::optional<GuardTree> tree_;
  std::list<View> views_;
  std::map<std::string, Tree> trees_;
  std::set<std::string> submodules_;
  uint64_t update_at_ = kNever, indexes_at_ = kNever, open_files_at_ = kNever;
  uint64_t round_at_ = kNever;
  bool has_host_edits_ = false, is_idle_ = false;
  const std::function<void()> urgent_work_ = [this] { serve_events(); };
};

// This is the last message, as run_guard_process() describes it.
struct Report {
  void add(const std::map<std::string, uint64_t>& counts, const char* kind) {
    for (const auto& [path, count] : counts) words.insert(words.end(), {path, kind, concat(count)});
  }
  std::string& failure() { return words[0]; }

  Strings words{"", ""};
};

// Skips the orders for a sandbox that is still running.
std::string receive_last_order(int channel) {
  for (;;) {
    std::string order = receive_message(channel).bytes;
    if (order != kSandboxIdle && order != kSandboxBusy && order != kCheckNow) return order;
  }
}

// Returns the last order, or nothing if it has killed the sandbox for a lost guard.
std::optional<std::string> keep_guards(const GuardJob& job, int init, Fd root, Fd mounts,
                                       Report& report) {
  // The loop is never destroyed, since releasing the sandbox's mounts would delay the result.
  static GuardLoop* loop = nullptr;
  std::string lost;
  std::optional<std::string> order;
  try {
    loop = new GuardLoop(job, std::move(root), std::move(mounts));
    order = loop->run();
  } catch (const std::exception& error) {
    if (const auto* guard = dynamic_cast<const GuardLost*>(&error)) lost = guard->path;
    // Once the sandbox has gone, nothing can be mounted in it and nothing needs to be.
    if (is_readable(job.channel) && !job.is_lasting) order = receive_last_order(job.channel);
    if (!is_readable(init) && !order) report.failure() = error.what();
    syscall(SYS_pidfd_send_signal, init, SIGKILL, nullptr, 0);
    job.sanitizer.mark_all_exposed();
  }
  if (loop) report.add(loop->finish(), "put_back");
  if (!lost.empty() && !report.failure().empty()) report.add({{lost, 1}}, "lost");
  return order;
}

}  // namespace

void run_guard_process(const GuardJob& job) {
  leave_supervisor(job);
  std::vector<Fd> sandbox = receive_message(job.channel).descriptors;
  if (sandbox.empty() && job.is_built_ahead) return;
  sandbox.resize(3);
  const int init = sandbox[0].get();
  Report report;
  std::optional<std::string> last;
  if (init >= 0)
    last = keep_guards(job, init, std::move(sandbox[1]), std::move(sandbox[2]), report);
  if (!last && report.failure().empty()) last = receive_last_order(job.channel);
  const std::string order = last.value_or("");
  if (order == kRunFailed) job.sanitizer.mark_all_exposed();
  if (order.empty())
    wait_until_ready({init, POLLIN}, init >= 0 ? kNever : monotonic_ms() + kUnnamedSandboxMs);
  try {
    job.sanitizer.finish();
  } catch (const std::exception& error) {
    if (report.failure().empty()) report.failure() = error.what();
  }
  report.add(job.sanitizer.quarantine().undone(), "undone");
  for (const auto& notice : job.sanitizer.quarantine().take_notices(/*all=*/true)) {
    if (!send_words(job.channel, {notice})) say(notice);
  }
  send_words(job.channel, report.words);
}

}  // namespace cordon
