#include "supervise/guard/guard_loop.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "base/units.hpp"
#include "confine/mount_api.hpp"
#include "supervise/guard/folder_events.hpp"
#include "supervise/guard/git_follower.hpp"
#include "supervise/guard/guard_tree.hpp"

namespace cordon {
namespace {

// Most runs are over before the work that can wait has to begin.
constexpr uint64_t kFollowAfterMs = 2, kFirstRoundMs = 20;
// A round looks through the whole workspace. It may take a fiftieth of one CPU.
constexpr uint64_t kShortestRoundMs = 100, kLongestRoundMs = 2000, kRoundShare = 50;
constexpr uint64_t kOpenFilesMs = 20, kRetryMs = 20;

// Since Linux 6.12, a process with a short time slice goes ahead of others when it wakes.
void wake_promptly() {
  if (geteuid() == 0) setpriority(PRIO_PROCESS, 0, -20);
  struct {
    uint32_t size = 48, policy = 0;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    uint32_t priority = 0;
    uint64_t slice_ns = 100'000, deadline = 0, period = 0;
  } attributes;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

// Differs once git has written the index or the settings.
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
  GuardLoop(const GuardJob& job, Fd root, Fd mounts) : job_(job), disarmer_(job.disarmer) {
    if (!root) return;
    mounter_.emplace(std::move(root), std::move(mounts), job.plan);
    tree_.emplace(*mounter_, job.guards, disarmer_,
                  [this](auto& target, auto& view) { follow(target, view); });
  }

  void run(int channel) {
    wake_promptly();
    if (tree_) add_guards();
    const uint64_t start = monotonic_ms();
    update_at_ = start + kFollowAfterMs;
    for (uint64_t round_at = start + kFirstRoundMs;;) {
      bool has_ended = false;
      Poller poller;
      poller.on_readable(channel, [&] { has_ended = true; });
      poller.on_readable(events_.descriptor());
      poller.wake_at(std::min({round_at, update_at_, indexes_at_, open_files_at_}));
      poller.wait();
      // First, since a guard may have gone down in the run's last instant.
      serve_events();
      if (has_ended) return;
      const uint64_t now = monotonic_ms();
      if (now >= update_at_) follow_git();
      if (now >= indexes_at_) follow_indexes();
      if (now >= open_files_at_) check_open_files();
      if (now < round_at) continue;
      make_round();
      round_at = monotonic_ms() + std::clamp((monotonic_ms() - now) * kRoundShare, kShortestRoundMs,
                                             kLongestRoundMs);
    }
  }

  std::vector<GuardEvent> finish() {
    find_workspace();
    std::vector<GuardEvent> events;
    if (!tree_) return events;
    for (const auto& [path, count] : tree_->put_back()) events.push_back({path, "put_back", count});
    return events;
  }

 private:
  struct Follower {
    GitFollower follower;
    std::string target, source;
    bool is_due = true;
  };
  struct Tree {
    std::string git_folder, stamp;
    std::set<std::string> submodules;
  };

  void add_guards() {
    const HostFacts& facts = job_.facts;
    for (const Rule& rule : job_.guards.git_views())
      follow(rule.target, std::get<GitView>(rule.action));
    for (const HostPath& path : facts.absent_masks) tree_->add(path.real, Hide{});
    if (disarmer_.has_work()) {
      for (const auto& tree : facts.git.submodules) tree_->add_submodule(tree, /*is_new=*/false);
      for (const auto& path : facts.git.absent_controls) {
        if (disarmer_.is_obeyed(path)) tree_->add(path, Protect{});
      }
      for (const Checkout& checkout : facts.git.checkouts) trees_[checkout.tree];
      submodules_.insert(facts.git.submodules.begin(), facts.git.submodules.end());
    }
    tree_->check_all();
  }

  void follow(const std::string& target, const GitView& view) {
    followers_.push_back(
        {{*mounter_, target, view, job_.guards.rules_beneath(target)}, target, view.source});
    update_at_ = 0;
  }

  // The urgent work. All that takes longer calls this in between.
  void serve_events() {
    if (!tree_) return;
    const auto folders = events_.take();
    if (folders && folders->empty()) return;
    if (!folders) tree_->check_all();
    for (Follower& one : followers_) {
      const auto is_its = [&](int folder) { return one.follower.watches(folder); };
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
    if (path && path->starts_with('/')) disarmer_.follow_move(*path);
  }

  void check_open_files() {
    tree_->check_open_files();
    open_files_at_ = tree_->has_open_files_to_check() ? monotonic_ms() + kOpenFilesMs : UINT64_MAX;
  }

  void follow_git() {
    update_at_ = UINT64_MAX;
    if (!tree_) return;
    find_workspace();
    // A later view at the same path has taken the place of an earlier one.
    std::set<std::string> targets;
    for (auto one = followers_.end(); one != followers_.begin();) {
      if (!targets.insert((--one)->target).second) one = followers_.erase(one);
    }
    for (Follower& one : followers_) {
      if (!std::exchange(one.is_due, false)) continue;
      try {
        one.follower.update(disarmer_.now(one.source), in_between_);
      } catch (const SystemError&) {
        // Git has changed the folder meanwhile, or the command has filled the private folders.
        one.is_due = true;
        update_at_ = std::min(update_at_, monotonic_ms() + kRetryMs);
      }
    }
    // Not at once: git may be about to replace a guarded path, and that is more urgent.
    indexes_at_ = std::min(indexes_at_, monotonic_ms() + kRetryMs);
  }

  // The host's git may name a new submodule, hooks folder or included file at any time.
  void follow_indexes() {
    indexes_at_ = UINT64_MAX;
    if (!disarmer_.has_work()) return;
    bool has_changed = false;
    for (const auto& tree : submodules_) trees_[tree];
    for (auto& [path, tree] : trees_) {
      serve_events();
      if (!tree.git_folder.empty() && stamp_of(tree.git_folder) == tree.stamp) continue;
      has_changed = read_tree(path, tree) || has_changed;
    }
    if (!has_changed) return;
    has_host_edits_ = true;
    disarmer_.restore_checked_out();
    std::set<std::string> named;
    for (const auto& entry : trees_)
      named.insert(entry.second.submodules.begin(), entry.second.submodules.end());
    for (const auto& tree : named) {
      if (!submodules_.contains(tree)) tree_->add_submodule(tree, /*is_new=*/true);
    }
    for (const auto& tree : submodules_) {
      // One that lies in no tree here is named by a repository around the workspace.
      const auto holds_it = [&](const auto& other) {
        return other.first != tree && is_within(tree, other.first);
      };
      if (named.contains(tree)) continue;
      if (std::none_of(trees_.begin(), trees_.end(), holds_it)) named.insert(tree);
      if (!named.contains(tree)) tree_->remove_submodule(tree);
    }
    submodules_ = std::move(named);
    tree_->check_all(in_between_);
  }

  bool read_tree(const std::string& path, Tree& tree) try {
    Resolver resolver;
    const auto checkout = checkout_at(resolver, disarmer_.now(path));
    tree.git_folder = checkout ? checkout->git_folder : "";
    if (!checkout) return false;
    tree.stamp = stamp_of(tree.git_folder);
    std::set<std::string> submodules;
    for (const auto& name : indexed_submodules(*checkout)) {
      const std::string folder = normal_path(join_path(path, name));
      if (is_within(folder, path) && folder != path) submodules.insert(folder);
    }
    tree.submodules = std::move(submodules);
    for (const auto& obeyed : disarmer_.learn_obeyed(path)) tree_->add(obeyed, Protect{});
    return true;
  } catch (const Refusal&) {
    return false;  // an index that git cannot read either
  }

  void make_round() {
    if (tree_) {
      if (!job_.guards.guards().empty()) mounter_->prepare();
      tree_->check_all(in_between_);
      follow_git();
      follow_indexes();
      if (std::exchange(has_host_edits_, false))
        disarmer_.remember_guarded([&](const auto& path) { return tree_->is_up(path); });
      if (tree_->has_open_files_to_check()) check_open_files();
    }
    find_workspace();
    // A round later, so that the user hears nothing of a file that a checkout turns out to own.
    disarmer_.restore_checked_out();
    for (const auto& notice : disarmer_.originals().take_notices(/*all=*/false)) job_.tell(notice);
    disarmer_.check_all(in_between_);
  }

  const GuardJob& job_;
  GitDisarmer& disarmer_;
  FolderEvents events_;
  std::optional<Mounter> mounter_;
  std::optional<GuardTree> tree_;
  std::list<Follower> followers_;
  std::map<std::string, Tree> trees_;
  std::set<std::string> submodules_;
  uint64_t update_at_ = UINT64_MAX, indexes_at_ = UINT64_MAX, open_files_at_ = UINT64_MAX;
  bool has_host_edits_ = false;
  const std::function<void()> in_between_ = [this] { serve_events(); };
};

}  // namespace

GuardResult keep_guards(const GuardJob& job, int channel, int init, Fd root, Fd mounts) {
  // It is never destroyed: to let go of the sandbox's mounts would delay the result.
  static GuardLoop* loop = nullptr;
  GuardResult result;
  std::string lost;
  try {
    loop = new GuardLoop(job, std::move(root), std::move(mounts));
    loop->run(channel);
  } catch (const std::exception& error) {
    if (const auto* guard = dynamic_cast<const GuardLost*>(&error)) lost = guard->path;
    // Once the sandbox has gone, nothing can be mounted in it and nothing needs to be.
    if (!is_readable(init) && !is_readable(channel)) result.failure = error.what();
    syscall(SYS_pidfd_send_signal, init, SIGKILL, nullptr, 0);
    job.disarmer.distrust_all();
  }
  if (loop) result.events = loop->finish();
  if (!lost.empty() && !result.failure.empty()) result.events.push_back({lost, "lost", 1});
  return result;
}

}  // namespace cordon
