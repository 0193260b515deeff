#include "runner/git_hints.hpp"

#include <set>

#include "base/file.hpp"
#include "host/git/pointers.hpp"
#include "host/resolve.hpp"

namespace cordon {
namespace {

constexpr const char* kTraceFolder = "/run";
constexpr const char* kTraceName = "cordon-git-trace";
constexpr size_t kLongestTrace = size_t{1} << 20;

bool mentions(std::string_view text, std::string_view part) { return text.find(part) != kNotFound; }

// Git logs its own errors to a file in the sandbox. The command can write anything there, so the
// log only chooses among hints, and none of its text is printed.
class GitHints : public Extension {
 public:
  GitHints(const Policy& policy, const HostFacts& facts) : policy_(policy), facts_(facts) {}

  void amend(Plan& plan) override {
    const auto folder = std::ranges::find(plan.rules, kTraceFolder, &Rule::target);
    // A limit on the size of files would kill git for its log.
    is_traced_ = policy_.backend == BackendKind::kNative && folder != plan.rules.end() &&
                 std::holds_alternative<Private>(folder->action) &&
                 !policy_.limits.rlimits.contains("fsize") &&
                 plan.environment.emplace("GIT_TRACE2", join_path(kTraceFolder, kTraceName)).second;
  }
  bool holds_the_start() const override { return false; }
  void attach(const BuiltSandbox& sandbox) override { root_ = sandbox.root; }

  // The folder is a mount point, so only the last name can be a symlink.
  void on_emptied() override {
    if (!is_traced_) return;
    const std::string path = concat(".", kTraceFolder, "/", kTraceName);
    struct stat status {};
    if (fstatat(root_, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
      return;
    const Fd file(openat(root_, path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) return;
    lseek(file.get(), -std::min<off_t>(status.st_size, kLongestTrace), SEEK_END);
    trace_ = read_all(file.get(), kLongestTrace);
  }

  // Commands share the log, so it goes with each one's end.
  void on_command_ended(Receipt& receipt) override {
    on_emptied();
    unlinkat(root_, concat(".", kTraceFolder, "/", kTraceName).c_str(), 0);
    finish(receipt);
    trace_.clear();
    hints_.clear();
    has_erred_ = false;
    resolver_ = {};
  }

  void finish(Receipt& receipt) override try {
    if (!std::holds_alternative<Exited>(receipt.outcome)) return;
    has_failed_ = exit_status(receipt.outcome) != 0;
    read_trace();
    // Without a log, only a plain `git commit` is sure to have tried to write.
    const Strings& command = receipt.command;
    if (!is_traced_ && has_failed_ && command.size() > 1 && base_name(command[0]) == "git" &&
        command[1] == "commit" && policy_.backend != BackendKind::kLandlock && !can_commit())
      add_write("");
    if (has_failed_ || !trace_.empty()) add_pointers(has_failed_ || has_erred_);
    // --explain has listed these already.
    for (const Denial& one : receipt.denials.value_or(std::vector<Denial>()))
      std::erase_if(hints_, [&](const auto& hint) { return hint.ends_with(" add " + one.fix); });
    for (const auto& hint : hints_) say(hint);
  } catch (const std::runtime_error&) {
    // A hint is not worth the run's outcome.
  }

 private:
  bool can_commit() const {
    return policy_.workspace.git == GitAccess::kWrite ||
           policy_.workspace.mode == WorkspaceMode::kCopy;
  }

  // A line has a time and a place in git's source, and then the event.
  void read_trace() {
    constexpr size_t kEventColumn = 50;
    bool is_in_workspace = false;
    for (const auto line : split(trace_, '\n')) {
      const std::string_view event = line.substr(std::min(kEventColumn, line.size()));
      if (event.starts_with("worktree ")) is_in_workspace = is_within(event.substr(9), workspace_);
      if (event.starts_with("cmd_name ") && is_in_workspace) add_hooks(event.substr(9));
      if (event.starts_with("error ")) add_error(event, is_in_workspace);
    }
  }

  void add_error(std::string_view error, bool is_in_workspace) {
    has_erred_ = true;
    if (mentions(error, "not a git repository (or any")) add_outer_tree();
    if (is_in_workspace && mentions(error, "from promisor remote")) {
      hints_.insert(
          "git needs objects that this partial clone has not downloaded; run the same git command "
          "once outside the sandbox");
    }
    if (is_in_workspace && mentions(error, "filter") && mentions(error, "lfs")) add_lfs_store();
    if (is_in_workspace && mentions(error, "git-crypt")) add_git_crypt();
    if (is_in_workspace && mentions(error, "reftable") && mentions(error, "I/O error"))
      add_write("");
    if (!mentions(error, "Read-only file system") && !mentions(error, "unable to create directory"))
      return;
    const auto add_refused = [&](const std::string& granted) {
      if (!mentions(error, "config file")) return add_write(granted);
      hints_.insert(
          "git could not change the repository's config, which is read-only in the sandbox, so "
          "that setting was not saved; set it outside the sandbox");
    };
    for (const auto& granted : facts_.git.granted) {
      if (mentions(error, granted.first + "/")) return add_refused(granted.first);
    }
    const auto is_named = [&](const HostPath& one) { return mentions(error, one.real + "/"); };
    const bool is_object = is_in_workspace && mentions(error, "temporary file: ");
    if (is_object && facts_.settings.has_sparse_index) {
      hints_.insert(
          "git's \"unable to create temporary file\" comes from expanding the sparse index, and "
          "does "
          "not change what git reads; to avoid it, add --git write");
      return;
    }
    const bool is_relative =
        mentions(error, " .git/") || mentions(error, "'.git/") || (has_failed_ && is_object);
    if (std::ranges::any_of(facts_.git.folders, is_named) || (is_in_workspace && is_relative))
      add_refused("");
  }

  void add_write(std::string granted) {
    if (facts_.git.folders.empty() && facts_.git.granted.size() == 1)
      granted = facts_.git.granted.begin()->first;
    if (granted.empty() && (can_commit() || facts_.git.folders.empty())) return;
    const char* mode =
        policy_.workspace.mode == WorkspaceMode::kRead ? "--workspace-mode write " : "";
    hints_.insert(
        concat("git could not write to the repository, which is read-only in the sandbox; to let ",
               "the command commit, add ",
               granted.empty() ? concat(mode, "--git write") : "--write " + shell_quote(granted)));
  }

  void add_outer_tree() {
    const auto top = find_working_tree(resolver_, workspace_);
    if (!top || *top == workspace_ || !why_unfit(*top, facts_.caller, resolver_).empty()) return;
    hints_.insert(concat("git found no repository, since the workspace is only a part of one; for ",
                         "all of it, use --workspace ", shell_quote(*top)));
  }

  void add_hooks(std::string_view event) {
    const std::string_view name = event.substr(0, event.find(' '));
    const auto committing = split("commit merge rebase am cherry-pick revert checkout switch", ' ');
    const std::string& folder = facts_.settings.missing_hooks;
    const bool may_write = can_commit() || !policy_.filesystem.write.empty();
    if (folder.empty() ||
        !(name == "push" || name == "hook" || (may_write && contains(committing, name))) ||
        !is_worth_granting(folder))
      return;
    hints_.insert(
        "git ran without the hooks that core.hooksPath names outside the workspace; "
        "if you set it up that way, add --read " +
        shell_quote(folder));
  }

  void add_lfs_store() {
    const SettingsFacts& settings = facts_.settings;
    const bool writes = !settings.read_only_lfs_store.empty();
    const std::string& store = writes ? settings.read_only_lfs_store : settings.missing_lfs_store;
    if (store.empty() || !resolver_.resolve(store, "objects").is_folder() || is_closed(store))
      return;
    // A command may have written the setting, and must not get another repository offered.
    if (resolver_.resolve(store, "HEAD").exists() && !is_within_any(store, facts_.git.folders))
      return;
    hints_.insert(concat(
        "git-lfs cannot use the folder that lfs.storage names; if you set it up that way, add ",
        writes ? "--write " : "--read ", shell_quote(store)));
  }

  void add_git_crypt() {
    for (const HostPath& folder : facts_.git.folders) {
      const HostPath& keys = resolver_.resolve(folder.real, "git-crypt");
      if (!keys.is_folder() || !keys.links.empty() || is_granted(keys.real)) continue;
      hints_.insert(concat("git-crypt failed, since its key is kept out of the sandbox; if you ",
                           "trust the command with the key, add --read ", shell_quote(keys.real)));
    }
  }

  bool is_granted(const std::string& path) const {
    return std::ranges::any_of(facts_.grants, [&](const FoundGrant& grant) {
      return grant.at.empty() && is_within(path, grant.source.real);
    });
  }

  bool is_closed(const std::string& path) {
    const auto overlaps = [&](const HostPath& closed) {
      return is_within(path, closed.real) || is_within(closed.real, path);
    };
    return is_within_any(path, facts_.system) ||
           std::ranges::any_of(facts_.credentials, overlaps) ||
           is_within_any(path, facts_.hidden) ||
           !why_never_fit(path, facts_.caller, resolver_).empty();
  }

  bool is_worth_granting(const std::string& path) {
    return !is_granted(path) && !is_within_any(path, facts_.git.folders) &&
           !facts_.settings.copies.contains(path) && !is_closed(path);
  }

  // Git passes over a missing file of settings in silence.
  void add_pointers(bool with_data) {
    constexpr size_t kMostNamed = 20;
    Strings named;
    std::string data;
    std::string settings;
    for (const auto& [target, kind] : follow_git_pointers(resolver_, facts_)) {
      const bool is_setting = kind == GitPointer::kSetting;
      if ((is_setting ? trace_.empty() && is_traced_ : !with_data) || named.size() == kMostNamed ||
          is_within_any(target.real, named) || !is_worth_granting(target.real))
        continue;
      named.push_back(target.real);
      (is_setting ? settings : data) += " --read " + shell_quote(target.real);
    }
    if (!data.empty()) {
      hints_.insert(
          "git cannot read this repository without data that lies outside the workspace; "
          "if you set it up that way, add" +
          data);
    }
    if (!settings.empty()) {
      hints_.insert(
          "git ran without settings that this repository keeps outside the workspace; "
          "if you set it up that way, add" +
          settings);
    }
  }

  const Policy& policy_;
  const HostFacts& facts_;
  const std::string& workspace_ = facts_.workspace.value().real;
  Resolver resolver_;
  bool is_traced_ = false, has_failed_ = false, has_erred_ = false;
  int root_ = -1;
  std::string trace_;
  std::set<std::string> hints_;
};

}  // namespace

std::unique_ptr<Extension> make_git_hints(const Policy& policy, const HostFacts& facts) {
  return std::make_unique<GitHints>(policy, facts);
}

}  // namespace cordon
