#include "workspace/commits/return_repository.hpp"

#include <list>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/resolver.hpp"
#include "workspace/commits/return_index.hpp"
#include "workspace/commits/return_objects.hpp"
#include "workspace/commits/return_refs.hpp"
#include "workspace/commits/sanitize_after_kill.hpp"
#include "workspace/locks.hpp"
#include "workspace/system.hpp"

namespace cordon {
namespace {

// A working tree that the command had.
struct CheckoutWork {
  std::string base, left, host;  // its git folders
  std::string tree;
  GitHead before, after;
  IndexChanges staged;
  std::optional<GitLock> lock;  // of the host's index
  Paths masked;                 // relative to the tree
  bool follows = false;         // the host's HEAD is where the command found it
};

class RepositoryReturn {
 public:
  RepositoryReturn(const GitWork& work, const std::string& name, const std::string& scratch)
      : work_(work),
        name_(name),
        host_folder_(path_in(work.host, name)),
        base_folder_(path_in(work.base.top, name)),
        left_folder_(path_in(work.left.top, name)),
        git_(GitFormat::read(host_folder_ + "/config"), scratch, work.record.workspace),
        host_(git_.with_objects(host_folder_ + "/objects").in(host_folder_)),
        sandbox_(git_.with_objects(left_folder_ + "/objects", {host_folder_ + "/objects"})) {}

  bool carry_out() {
    refuse_redirected_git(host_folder_, host_folder_);
    ObjectReturn objects(git_,
                         {host_folder_, left_folder_,
                          path_in(path_in(work_.folder, kHeldObjects), path_in(name_, "objects"))});
    read_refs();
    read_checkouts();
    for (CheckoutWork& checkout : checkouts_) {
      drop_masked_entries(checkout);
      sanitize_new_submodules(checkout);
    }
    const bool has_large_files = objects.take_large_files();
    const Strings unsound = objects.take(tips(objects.new_history()), host_.refs());
    unsound_.insert(unsound.begin(), unsound.end());

    // Git then notes in that checkout's reflog when its branch moves.
    const std::string& first = checkouts_.empty() ? host_folder_ : checkouts_.front().host;
    RefReturn refs(host_.in(first), std::string(base_name(work_.folder).substr(7, 8)), where(),
                   unsound_);
    refs.move_refs(base_, left_, lock_checkouts());
    refs.move_stash(base_, left_);
    for (const auto& commit : other_heads_) refs.keep_head(commit);
    for (CheckoutWork& checkout : checkouts_) {
      move_head(checkout, refs);
      move_index(checkout);
      settle_operations(checkout);
      checkout.lock.reset();
    }
    refs.keep_the_rest(objects.new_history(), first + "/logs/HEAD");
    const std::string config = concat("/config", kInert);
    if (read_if_regular(base_folder_ + config) != read_if_regular(left_folder_ + config))
      say(concat("what the command changed in git's config", where(), " does not come back"));
    return has_large_files && unsound_.empty();
  }

 private:
  std::string where() const {
    return name_.empty() ? "" : concat(" in ", quote(path_in(base_name(work_.host), name_)));
  }

  void restore(const std::string& name, const std::string& base, const std::string& left) {
    is_damaged_ = true;
    remove_tree(left + name);
    if (path_exists(base + name))
      copy_with_time(open_file(base + name, O_RDONLY).get(), left + name);
  }

  void repair_head(const std::string& base, const std::string& left) {
    if (sandbox_.in(left).attempt({"rev-parse", "--git-dir"}).status != 0)
      restore("/HEAD", base, left);
  }

  // One broken file does not cost the refs that are in others.
  void read_refs() {
    base_ = RefState::read(sandbox_.in(base_folder_));
    repair_head(base_folder_, left_folder_);
    try {
      left_ = RefState::read(sandbox_.in(left_folder_));
    } catch (const GitFailed&) {
      restore("/packed-refs", base_folder_, left_folder_);
      left_ = RefState::read(sandbox_.in(left_folder_));
    }
    if (!is_damaged_) return;
    left_.refs.insert(base_.refs.begin(), base_.refs.end());
    left_.stash.insert(left_.stash.end(), base_.stash.begin(), base_.stash.end());
  }

  void read_checkouts() {
    const auto& recorded = work_.record.checkouts;
    for (const auto& folder : work_.left.repositories.at(name_).checkouts) {
      const std::string base = path_in(work_.base.top, folder);
      const std::string left = path_in(work_.left.top, folder);
      const auto own = std::ranges::find(recorded, folder, &GitRecord::Checkout::inside);
      if (own != recorded.end() && path_exists(path_in(work_.host, own->on_host) + "/HEAD")) {
        read_checkout(base, left, *own);
        continue;
      }
      const auto head = read_if_regular(left + "/HEAD");
      if (!git_.format().has_reftable && head == read_if_regular(base + "/HEAD")) continue;
      const GitHead other = sandbox_.in(left).head();
      if (other.branch.empty() && !other.commit.empty()) other_heads_.push_back(other.commit);
    }
  }

  void read_checkout(const std::string& base, const std::string& left,
                     const GitRecord::Checkout& own) {
    CheckoutWork& checkout = checkouts_.emplace_back();
    checkout.base = base;
    checkout.left = left;
    checkout.host = path_in(work_.host, own.on_host);
    checkout.tree = path_in(work_.record.workspace, own.tree);
    for (const auto& path : work_.masked) {
      add_if_within(checkout.masked, path_in(work_.record.workspace, path), checkout.tree);
    }
    refuse_redirected_git(host_folder_, checkout.host);
    if (left != left_folder_) repair_head(base, left);
    checkout.before = sandbox_.in(base).head();
    checkout.after = sandbox_.in(left).head();
    if (!path_exists(left + "/index")) return;
    try {
      checkout.staged =
          compare_indexes(read_index(sandbox_.in(base)), read_index(sandbox_.in(left)));
    } catch (const std::exception&) {  // such as one that takes too much memory
      say(concat("git cannot read the command's index", where(), ", so it does not come back"));
    }
  }

  // `git status` obeys the settings of each submodule in the index.
  void sanitize_new_submodules(CheckoutWork& checkout) const {
    const Strings paths = work_.was_killed ? new_submodules(checkout.staged) : Strings();
    if (paths.empty()) return;
    try {
      sanitize_after_kill(work_.known, work_.record.workspace, {checkout.tree, checkout.host},
                          paths);
    } catch (const std::exception& error) {
      for (const auto& path : paths) checkout.staged.erase(path);
      say(concat("the submodule ", quote(paths[0]), " is not staged, since ", error.what(),
                 "; review its config and hooks before you add it"));
    }
  }

  // What refs name comes first, since only so many attempts are made.
  Strings tips(const Strings& new_history) const {
    Strings tips;
    std::set<std::string> seen{""};
    const auto add = [&](const std::string& object) {
      if (seen.insert(object).second) tips.push_back(object);
    };
    for (const CheckoutWork& checkout : checkouts_) {
      if (checkout.after.commit != checkout.before.commit) add(checkout.after.commit);
    }
    for (const auto& ref : compare_refs(base_, left_)) add(ref.second);
    for (const auto& entry : left_.stash) {
      if (!contains(base_.stash, entry)) add(entry.commit);
    }
    for (const auto& commit : other_heads_) add(commit);
    for (const auto& object : new_history) add(object);
    const GitPlumbing own = git_.with_objects(left_folder_ + "/objects");
    for (const CheckoutWork& checkout : checkouts_) {
      in_halves(staged_blobs(checkout.staged), [&](const Strings& part) {
        try {
          for (const auto& blob : own.look_up(part)) add(blob.name);
          return true;
        } catch (const GitFailed&) {
          return false;
        }
      });
    }
    return tips;
  }

  // The files of a commit that the command did not see, though they are in the host's tree.
  Paths masked_files_in(const std::string& commit, const CheckoutWork& checkout) const {
    constexpr size_t kMostPathspecs = 50;
    Paths found;
    if (commit.empty() || unsound_.contains(commit)) return found;
    Strings listing{"ls-tree", "-rz", "--name-only", commit, "--"};
    if (checkout.masked.size() <= kMostPathspecs)
      listing.insert(listing.end(), checkout.masked.begin(), checkout.masked.end());
    const std::string names = host_.attempt(listing).out;
    for (const auto path : split(names, '\0')) {
      if (is_covered(path, checkout.masked) && path_exists(path_in(checkout.tree, path)))
        found.emplace(path);
    }
    return found;
  }

  // After a `git reset` on the host such a file would be tracked, and so shown to later runs.
  bool starts_to_track_masked(const CheckoutWork& checkout) const {
    if (checkout.masked.empty()) return false;
    for (const auto& commit : std::set{checkout.after.commit, left_[checkout.before.branch]}) {
      if (commit == checkout.before.commit) continue;
      Paths added = masked_files_in(commit, checkout);
      if (added.empty()) continue;
      for (const auto& path : masked_files_in(checkout.before.commit, checkout)) added.erase(path);
      if (added.empty()) continue;
      say(concat("HEAD", where(), " stays, since the command's commit adds ", quote(*added.begin()),
                 ", which was hidden from it"));
      return true;
    }
    return false;
  }

  // A later run shows a file that is tracked.
  void drop_masked_entries(CheckoutWork& checkout) const {
    std::string first;
    const size_t count = std::erase_if(checkout.staged, [&](const auto& change) {
      const bool drops =
          !change.second.after.entries.empty() && is_covered(change.first, checkout.masked);
      if (drops && first.empty()) first = change.first;
      return drops;
    });
    if (count == 0) return;
    say(concat("what was hidden from the command is not staged", where(), ": ", quote(first),
               count > 1 ? concat(" and ", count - 1, " more") : ""));
  }

  // A commit on the host with the new branch and the old index would undo the command's work, so
  // the index stays locked until both have moved. Returns the branches that have to stay.
  std::set<std::string> lock_checkouts() {
    std::set<std::string> busy;
    for (CheckoutWork& checkout : checkouts_) {
      const auto& [before, after] = std::tie(checkout.before, checkout.after);
      if (before != after || !checkout.staged.empty()) {
        checkout.lock.emplace(checkout.host + "/index", work_.folder);
      }
      const bool must_stay = (checkout.lock && !*checkout.lock) || starts_to_track_masked(checkout);
      const GitHead now = host_.in(checkout.host).head();
      const bool has_come_back =
          now.branch == before.branch && !now.branch.empty() && now.commit == left_[now.branch];
      checkout.follows = !must_stay && (now == before || now == after || has_come_back);
      const bool stays_on_it = !checkout.follows || after.branch == now.branch;
      if (must_stay || now.branch != before.branch || (stays_on_it && left_[now.branch].empty()))
        busy.insert(now.branch);
    }
    return busy;
  }

  void move_head(const CheckoutWork& checkout, RefReturn& refs) const {
    const GitHead& after = checkout.after;
    const bool is_detached = after.branch.empty();
    if (after.branch == checkout.before.branch && (!is_detached || after == checkout.before))
      return;
    const GitPlumbing git = host_.in(checkout.host);
    const GitHead now = git.head();
    if (now == after || unsound_.contains(after.commit)) return;
    // It uses git's own words, so that `git checkout -` finds the way back.
    const auto name_of = [](const GitHead& head) {
      return head.branch.starts_with("refs/heads/") ? head.branch.substr(11) : head.commit;
    };
    const std::string reason =
        concat("checkout: moving from ", name_of(now), " to ", name_of(after));
    Strings arguments{"update-ref", "-m", reason, "--no-deref", "HEAD", after.commit};
    if (!now.commit.empty()) arguments.push_back(now.commit);
    bool may_move = checkout.follows && !after.commit.empty();
    if (!is_detached) {
      arguments = {"symbolic-ref", "-m", reason, "HEAD", after.branch};
      may_move = checkout.follows && after.branch.starts_with("refs/heads/") &&
                 git.look_up({after.branch}).at(0).name == after.commit;
    }
    if (may_move && git.attempt(arguments).status == 0) return;
    if (is_detached) return refs.keep_head(after.commit);
    say(concat("HEAD", where(), " stays where the host has it; the command ended on ",
               quote(after.branch)));
  }

  void move_index(const CheckoutWork& checkout) const {
    if (checkout.staged.empty()) return;
    const GitPlumbing git = host_.in(checkout.host);
    // What was staged for one commit would undo another.
    if (checkout.after.commit != checkout.before.commit &&
        git.head().commit != checkout.after.commit) {
      return;
    }
    if (!checkout.lock || !*checkout.lock) {
      return say(concat(quote(checkout.host + "/index.lock"),
                        " is in the way, so what the command staged is not staged on the host"));
    }
    const Strings others = return_index(git, checkout.host, checkout.tree, checkout.staged);
    if (others.empty()) return;
    say(concat("the index", where(), " keeps the host's version of ", quote(others[0]),
               others.size() > 1 ? concat(" and ", others.size() - 1, " more") : ""));
  }

  void settle_operations(const CheckoutWork& checkout) const {
    bool has_told = false;
    for (const auto& [file, name] : kGitOperations) {
      const std::string inert = concat("/", file, kInert);
      const bool had_begun = path_exists(checkout.base + inert);
      const bool is_open = path_exists(checkout.left + inert);
      if (is_open && (!had_begun || checkout.before != checkout.after) &&
          !std::exchange(has_told, true)) {
        say(concat("the command left a ", name, where(),
                   " unfinished; its commits and files are here, but git cannot continue it"));
      }
      // The command has finished what the host began.
      if (had_begun && !is_open && checkout.follows && !is_damaged_ &&
          host_.in(checkout.host).head() == checkout.after) {
        remove_tree(path_in(checkout.host, file));
        for (const char* note : {"MERGE_MSG", "MERGE_MODE", "REBASE_HEAD"}) {
          if (!has_told) remove_tree(path_in(checkout.host, note));
        }
      }
    }
  }

  const GitWork& work_;
  const std::string name_, host_folder_, base_folder_, left_folder_;
  const GitPlumbing git_, host_, sandbox_;
  RefState base_, left_;
  bool is_damaged_ = false;  // so a ref that is missing was not deleted
  std::list<CheckoutWork> checkouts_;
  Strings other_heads_;  // detached, in worktrees that the host does not follow
  std::set<std::string> unsound_;
};

[[noreturn]] void refuse_redirection(const std::string& path) {
  throw Refusal(concat("commits cannot come back through ", quote(path), ", which leads elsewhere"),
                "put the real file or folder in its place, or work in a clone");
}

}  // namespace

void refuse_redirected_git(const std::string& repository, const std::string& checkout) {
  Resolver resolver;
  for (const char* name : {"objects/pack", "packed-refs", "shallow", "reftable", "refs", "logs",
                           "HEAD", "index", "commondir"}) {
    const HostPath& found = resolver.resolve(checkout, name);
    if (!found.links.empty()) refuse_redirection(found.links.front().path);
    if (found.exists() && !found.is_file() && !found.is_folder()) refuse_redirection(found.real);
  }
  const std::string pointer = checkout + "/commondir";
  const std::string common(
      trim(read_if_regular(pointer).value_or(path_exists(pointer) ? "/" : ".")));
  if (resolver.resolve(checkout, common).real != repository) refuse_redirection(pointer);
  for (const char* name : {"refs", "logs"}) {
    // It does not use scan_tree(), since a git at work removes files and folders meanwhile.
    walk_tree(path_in(checkout, name), AT_FDCWD, {[](int folder, const std::string& entry) {
                const auto status = try_status(entry, folder);
                if (!status || S_ISREG(status->st_mode)) return Fd();
                if (!S_ISDIR(status->st_mode)) refuse_redirection(path_in(path_of(folder), entry));
                return Fd(openat(folder, entry.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
              }});
  }
}

bool return_repository(const GitWork& work, const std::string& name, const std::string& scratch) {
  return RepositoryReturn(work, name, scratch).carry_out();
}

}  // namespace cordon
