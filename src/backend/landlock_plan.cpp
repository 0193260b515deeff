#include "backend/landlock_plan.hpp"

#include <dirent.h>

#include <memory>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

[[noreturn]] void refuse(const std::string& what, const std::string& fix) {
  throw Refusal("the landlock backend cannot " + what, fix + ", or use --backend native");
}

mode_t mode_of(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_mode : 0;
}

// With their modes, 0 where that is unknown. Most of /etc is symlinks, which cost nothing here.
std::vector<std::pair<std::string, mode_t>> entries_but_links(const std::string& folder) {
  std::vector<std::pair<std::string, mode_t>> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  for (const dirent* entry = nullptr; stream && (errno = 0, entry = readdir(stream.get()));) {
    const std::string_view name = entry->d_name;
    if (entry->d_type == DT_LNK || name == "." || name == "..") continue;
    struct stat status {};
    fstatat(dirfd(stream.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
    if (!S_ISLNK(status.st_mode)) entries.emplace_back(name, status.st_mode);
  }
  if (errno != 0) expect_absent(folder);
  return entries;
}

// Landlock only adds rights, and a folder's reach all that is beneath it. So a read-only grant with
// holes in it becomes a rule for each of the holes' neighbours, and a writable one can have none.
class Translator {
 public:
  Translator(Plan plan, const Job& job, int abi, const std::string& scratch)
      : policy_(job.policy),
        facts_(job.facts),
        scratch_(scratch),
        home_(stand_in_for(facts_.home.real)
                  .value_or(facts_.state ? facts_.state->real : join_path(scratch, kScratchHome))),
        copy_(facts_.workspace ? stand_in_for(facts_.workspace->real) : std::nullopt),
        out_{std::move(plan), {.abi = abi}} {}

  LandlockPlan translate() && {
    out_.rules.network = !plan().own_network;
    check_policy();
    for (const Step& step : plan().steps) {
      // A copy holds nothing that is hidden.
      const bool in_copy = is_copied(step.target) && !std::holds_alternative<Bind>(step.action);
      if (!in_copy) std::visit([&](const auto& action) { add(step.target, action); }, step.action);
    }
    for (const auto& [path, right] : shown_) grant(path, right);
    allow(Right::kWrite, scratch_);
    for (const auto& path : plan().sockets.allowed_paths) allow(Right::kSocket, path);
    move_environment();
    refuse_shared_ipc();
    declare_missing();
    return std::move(out_);
  }

 private:
  Plan& plan() { return out_.plan; }
  void allow(Right right, const std::string& path) { out_.rules.paths.push_back({right, path}); }

  std::optional<std::string> stand_in_for(std::string_view path) const {
    const auto found = facts_.stand_ins.folders.find(path);
    if (found == facts_.stand_ins.folders.end()) return std::nullopt;
    return found->second.source;
  }

  bool is_copied(std::string_view path) const {
    return copy_ && is_within(path, facts_.workspace->real);
  }

  std::string in_copy(std::string_view path) const {
    return is_copied(path) ? rebase_path(path, facts_.workspace->real, *copy_) : std::string(path);
  }

  void check_policy() {
    const auto unless = [](bool asked, const char* option, const char* reason) {
      if (asked) refuse(concat("enforce ", option, ": ", reason), "leave it out");
    };
    unless(!policy_.filesystem.tmpfs.empty(), "--tmpfs", "it mounts nothing");
    unless(is_limited(policy_.limits.shm), "--shm-size", "it mounts nothing");
    unless(policy_.workspace.git == GitAccess::kRead &&
               policy_.workspace.mode == WorkspaceMode::kWrite && !facts_.git.folders.empty(),
           "--git read", "it cannot keep .git read-only in a writable workspace");
    unless(plan().filter.nested, "--nested", "Landlock forbids mounting");
    unless(policy_.user && policy_.user != plan().outside, "--user", "it maps no identities");
    unless(!policy_.filesystem.sockets.empty() && !out_.rules.guards_unix_sockets(), "--socket",
           "before ABI 9, Landlock cannot tell one socket from another");
    unless(!facts_.stand_ins.read_only.empty(), "--base",
           "it cannot keep restored tests read-only");
    unless(contains(plan().filter.allow, "@any_socket") && !out_.rules.network,
           "--allow-syscall @any_socket", "without --net host it refuses every network socket");
    for (const char* call : {"@32bit", "@io_uring", "io_uring_setup"}) {
      unless(contains(plan().filter.allow, call), concat("--allow-syscall ", call).c_str(),
             "it is a way around the filter that stands in for namespaces");
    }
  }

  // The nearest grant above `path`, unless a hole lies in between.
  const std::pair<const std::string, Right>* grant_above(std::string_view path) const {
    while (path.size() > 1) {
      path = parent_path(path);
      if (const auto found = shown_.find(path); found != shown_.end()) return &*found;
      if (holes_.contains(path)) break;
    }
    return nullptr;
  }

  const std::string* writable_above(std::string_view path) const {
    const auto* above = grant_above(path);
    return above && above->second == Right::kWrite ? &above->first : nullptr;
  }

  void show(const std::string& path, Right right) {
    if (const std::string* above = writable_above(path); above && right == Right::kRead) {
      refuse(concat("keep ", quote(path), " read-only inside the writable ", quote(*above)),
             "grant it with --write, make less writable");
    }
    link_from_home(path);
    shown_.emplace(path, right);
  }

  void hide(const std::string& path) {
    if (const std::string* above = writable_above(path)) {
      refuse(concat("hide ", quote(path), " inside the writable ", quote(*above)),
             "move it out, make less writable");
    }
    holes_.insert(path);
  }

  bool is_in_private_home(const std::string& path) const {
    return !facts_.state && !is_copied(path) && path != facts_.home.real &&
           is_within(path, facts_.home.real) && !grant_above(path);
  }

  std::string in_new_home(std::string_view path) const {
    return rebase_path(path, facts_.home.real, home_);
  }

  void link_from_home(const std::string& path) {
    if (is_in_private_home(path)) out_.links.emplace(in_new_home(path), path);
  }

  void add(const std::string& target, const Bind& bind) {
    const bool is_state =
        facts_.state && bind.source == facts_.state->real && target == facts_.home.real;
    if (is_state || stand_in_for(target) == bind.source) {
      hide(target);
      return allow(Right::kWrite, bind.source);
    }
    if (bind.source != target || is_copied(target)) {
      refuse(concat("show ", quote(bind.source), " at ", quote(in_copy(target))),
             "grant it at its own path");
    }
    show(target, bind.access == Access::kRead    ? Right::kRead
                 : bind.access == Access::kWrite ? Right::kWrite
                                                 : Right::kDevice);
  }

  void add(const std::string& target, const PublicView&) {
    show(target, Right::kRead);
    // Looking through all of /usr would take seconds.
    if (target == "/etc") hide_private_files(target);
  }

  void hide_private_files(const std::string& folder) {
    for (const auto& [name, mode] : entries_but_links(folder)) {
      const mode_t open_to_all = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
      if ((mode & open_to_all) != open_to_all) {
        holes_.insert(join_path(folder, name));
      } else if (S_ISDIR(mode)) {
        hide_private_files(join_path(folder, name));
      }
    }
  }

  // Build tools fail on a cache that they cannot write, so what they can make again starts empty.
  // Downloaded packages are shown read-only.
  void add(const std::string& target, const Overlay&) {
    const bool can_be_made_again = target.find("cache/") != std::string::npos ||
                                   base_name(target).find("ccache") != std::string::npos;
    if (!can_be_made_again) return show(target, Right::kRead);
    emptied_caches_.insert(target);
  }

  void add(const std::string& target, const Text& text) {
    const bool is_git_config = facts_.git.cleaned.contains(target);
    if (is_git_config) {
      refuse(concat("hide the credentials in ", quote(target)),
             concat("take them out (for actions/checkout, persist-credentials: false), show them "
                    "with --write ",
                    shell_quote(target)));
    }
    if (is_in_private_home(target)) out_.files.emplace(in_new_home(target), text.content);
    // Stand-ins for the system's files describe namespaces that this run does not have.
    if (!grant_above(target) && read_if_regular(target) == text.content) {
      shown_.emplace(target, Right::kRead);
    }
  }

  void add(const std::string& target, const Mask&) {
    const auto covers = [&](const HostPath& path) { return path.real == target; };
    const auto named = [&](const std::string& path) { return covers(resolver_.resolve(path)); };
    const auto& files = policy_.filesystem;
    if (facts_.state && is_within(target, facts_.home.real) && !grant_above(target)) {
      refuse(concat("hide ", quote(target), " inside the kept home"), "remove it from there");
    }
    // What is left is the receipt, which is written anew once the command has gone.
    if (writable_above(target) && files.protect.empty() &&
        std::none_of(files.hide.begin(), files.hide.end(), named) &&
        std::none_of(facts_.credentials.begin(), facts_.credentials.end(), covers)) {
      return;
    }
    hide(target);
    out_.masks.push_back(target);
  }

  void add(const std::string& target, const Private&) { hide(target); }
  void add(const std::string& target, const DevPts&) { hide(target); }
  void add(const std::string&, const Literal&) {
    throw std::logic_error("a policy makes no such step");
  }
  void add(const std::string& target, const Proc&) { shown_.emplace(target, Right::kRead); }
  void add(const std::string& target, const Symlink&) { link_from_home(target); }
  // `missing` names what these would have done.
  void add(const std::string&, const Rebind&) {}
  void add(const std::string&, const Pin&) {}
  void add(const std::string&, const Seal&) {}

  void grant(const std::string& path, Right right) {
    const std::string prefix = path == "/" ? path : path + "/";
    bool has_holes = false;
    bool hides_names = false;
    for (auto hole = holes_.lower_bound(prefix); hole != holes_.end() && hole->starts_with(prefix);
         ++hole) {
      has_holes = true;
      hides_names = hides_names || S_ISDIR(mode_of(*hole));
    }
    if (!has_holes || right != Right::kRead) return allow(right, path);
    if (!hides_names) allow(Right::kList, path);
    for (const auto& entry : entries_but_links(path)) {
      const std::string child = prefix + entry.first;
      if (!holes_.contains(child) && !shown_.contains(child)) grant(child, right);
    }
  }

  void move_environment() {
    auto& environment = plan().environment;
    const auto move = [&](std::string_view name, const std::string& value) {
      if (!policy_.environment.set.contains(std::string(name)))
        environment[std::string(name)] = value;
    };
    move("HOME", home_);
    move("TMPDIR", stand_in_for("/tmp").value_or(join_path(scratch_, kScratchTemp)));
    if (environment.contains("XDG_CACHE_HOME")) move("XDG_CACHE_HOME", join_path(home_, ".cache"));
    for (const auto& toolchain : tables::toolchain_homes()) {
      if (toolchain.variable.empty()) continue;
      const auto set = environment.find(std::string(toolchain.variable));
      const std::string path =
          set == environment.end() ? facts_.caller.expand(toolchain.at) : set->second;
      if (facts_.state && shown_.contains(path)) {
        move(toolchain.variable, path);  // a kept home holds no links to it
      } else if (set != environment.end() && is_in_private_home(path)) {
        move(toolchain.variable, in_new_home(path));
      } else if (emptied_caches_.contains(path) && set != environment.end()) {
        move(toolchain.variable, concat(home_, "/.cache/", toolchain.variable));
      }
    }
    const bool starts_at_home = plan().chdir == facts_.home.real && !shown_.contains(plan().chdir);
    plan().chdir = starts_at_home && !copy_ ? home_ : in_copy(plan().chdir);
    move("PWD", plan().chdir);
    if (!copy_) return;
    // Such as a virtualenv in the workspace.
    for (auto& [name, value] : environment) {
      const auto parts = split(value, ':');
      if (std::none_of(parts.begin(), parts.end(), [&](auto part) { return is_copied(part); }))
        continue;
      Strings moved;
      for (const auto part : parts) moved.push_back(in_copy(part));
      value = join(moved, ":");
    }
  }

  // System V objects and message queues are the host's.
  void refuse_shared_ipc() {
    const Strings& allowed = plan().filter.allow;
    for (const auto& [group, calls] : tables::syscall_groups()) {
      if (group != "@ipc" || contains(allowed, group)) continue;
      for (const auto call : split(calls, ' ')) {
        if (!contains(allowed, call)) out_.rules.refused_calls.emplace_back(call);
      }
    }
  }

  void declare_missing() {
    const HostRules& rules = out_.rules;
    Strings& missing = plan().missing;
    // Where Landlock cannot guard host sockets, the filter refuses all Unix sockets.
    std::erase(missing, "host_sockets_in_grants");
    std::erase(missing, "host_abstract_sockets");
    missing.insert(missing.end(), {"private_pids", "private_ipc", "private_tmp", "private_ptys",
                                   "hidden_metadata", "masks_in_grants", "pinned_paths",
                                   "git_read_only", "cache_writes", "visible_limits"});
    if (!rules.network) missing.emplace_back("own_loopback");
    if (!rules.guards_unix_sockets()) missing.emplace_back("unix_sockets");
    if (!rules.moves_files()) missing.emplace_back("rename_across_folders");
    if (plan().outside.uid == 0) missing.emplace_back("root_only_files");
  }

  const Policy& policy_;
  const HostFacts& facts_;
  const std::string& scratch_;
  const std::string home_;
  const std::optional<std::string> copy_;  // of the workspace
  LandlockPlan out_;
  Resolver resolver_;
  std::map<std::string, Right, std::less<>> shown_;
  std::set<std::string, std::less<>> holes_, emptied_caches_;
};

}  // namespace

LandlockPlan translate_for_landlock(Plan plan, const Job& job, int abi,
                                    const std::string& scratch) {
  return Translator(std::move(plan), job, abi, scratch).translate();
}

}  // namespace cordon
