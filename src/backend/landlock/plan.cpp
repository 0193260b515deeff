#include "backend/landlock/plan.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

[[noreturn]] void refuse(const std::string& what, const std::string& fix) {
  throw Refusal("the landlock backend cannot " + what, fix + ", or use --backend native");
}

// Landlock only adds rights, so a writable folder can have no hole and nothing read-only in it.
class Translator {
 public:
  Translator(Plan plan, const Job& job, int abi, const std::string& scratch)
      : policy_(job.policy),
        facts_(job.facts),
        scratch_(scratch),
        out_{std::move(plan), {job, scratch}, {.abi = abi}} {}

  LandlockPlan translate() && {
    out_.rules.network = !plan().own_network;
    check_policy();
    for (const Rule& rule : plan().rules) {
      // A copy holds nothing that is hidden.
      const bool in_copy =
          moved().is_copied(rule.target) && !std::holds_alternative<Show>(rule.action);
      if (!in_copy) std::visit([&](const auto& action) { add(rule.target, action); }, rule.action);
    }
    for (const auto& [path, right] : shown_) allow(right, path);
    allow(Right::kWrite, scratch_);
    for (const auto& path : plan().sockets.allowed_paths) allow(Right::kSocket, path);
    moved().move_environment(plan());
    refuse_shared_ipc();
    declare_missing();
    return std::move(out_);
  }

 private:
  Plan& plan() { return out_.plan; }
  Relocation& moved() { return out_.relocation; }
  void allow(Right right, const std::string& path) { out_.rules.paths.push_back({right, path}); }

  void check_policy() {
    const auto unless = [](bool asked, const char* option, const char* reason) {
      if (asked) refuse(concat("enforce ", option, ": ", reason), "leave it out");
    };
    unless(!policy_.filesystem.tmpfs.empty(), "--tmpfs", "it mounts nothing");
    unless(is_limited(policy_.limits.shm), "--shm-size", "it mounts nothing");
    unless(is_limited(policy_.limits.disk), "--disk", "it cannot count what a command hides");
    unless(policy_.workspace.git == GitAccess::kRead &&
               policy_.workspace.mode == WorkspaceMode::kWrite && !facts_.git.folders.empty(),
           "--git read", "it cannot keep .git read-only in a writable workspace");
    unless(policy_.user && policy_.user != plan().outside, "--user", "it maps no identities");
    unless(!policy_.filesystem.sockets.empty() && !out_.rules.guards_unix_sockets(), "--socket",
           "before ABI 9, Landlock cannot tell one socket from another");
    unless(!facts_.substitutes.read_only.empty(), "--base",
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
      if (out_.rules.holes.contains(path)) break;
    }
    return nullptr;
  }

  const std::string* writable_above(std::string_view path) const {
    const auto* above = grant_above(path);
    while (above && above->second != Right::kWrite) above = grant_above(above->first);
    return above ? &above->first : nullptr;
  }

  void show(const std::string& path, Right right) {
    if (const std::string* above = writable_above(path);
        above && (right == Right::kRead || right == Right::kReadPublic)) {
      refuse(concat("keep ", quote(path), " read-only inside the writable ", quote(*above)),
             "grant it with --write, make less writable");
    }
    moved().show(path);
    shown_.emplace(path, right);
  }

  void hide(const std::string& path) {
    if (const std::string* above = writable_above(path)) {
      refuse(concat("hide ", quote(path), " inside the writable ", quote(*above)),
             "move it out, make less writable");
    }
    out_.rules.holes.insert(path);
  }

  void add(const std::string& target, const Show& bind) {
    if (moved().is_moved(target, bind)) {
      hide(target);
      return allow(Right::kWrite, bind.source);
    }
    if (moved().is_copied(target) && bind.access == Access::kRead &&
        (bind.source == target || bind.source == moved().in_copy(target))) {
      refuse(concat("keep ", quote(target), " read-only in a copy"), "grant it with --write");
    }
    if (bind.source != target || moved().is_copied(target)) {
      refuse(concat("show ", quote(bind.source), " at ", quote(moved().in_copy(target))),
             "grant it at its own path");
    }
    if (bind.access == Access::kDevice && bind.is_folder && !is_within(target, "/dev")) {
      refuse(concat("keep the ordinary files in ", quote(target), " read-only"),
             "give --device each device");
    }
    show(target, bind.access == Access::kRead    ? Right::kRead
                 : bind.access == Access::kWrite ? Right::kWrite
                                                 : Right::kDevice);
  }

  void add(const std::string& target, const ShowPublic&) {
    // Looking through all of /usr would take seconds.
    if (target != "/etc") return show(target, Right::kRead);
    show(target, Right::kReadPublic);
    hide(target);  // from a grant of the root folder
  }

  void add(const std::string& target, const CopyOnWrite&) {
    if (!moved().start_empty(target)) show(target, Right::kRead);
  }

  void add(const std::string& target, const Generate& text) {
    const bool is_git_config = facts_.git.cleaned.contains(target);
    if (is_git_config) {
      refuse(concat("hide the credentials in ", quote(target)),
             concat("take them out (for actions/checkout, persist-credentials: false), show them "
                    "with --write ",
                    shell_quote(target)));
    }
    moved().show_text(target, text.content);
    // Replacements for the system's files describe namespaces that this run does not have.
    if (!grant_above(target) && read_if_regular(target) == text.content) {
      shown_.emplace(target, Right::kRead);
    }
  }

  void add(const std::string& target, const Hide&) {
    if (facts_.state && is_within(target, facts_.home.real) && !grant_above(target)) {
      refuse(concat("hide ", quote(target), " inside the kept home"), "remove it from there");
    }
    // The receipt is written anew once the command has gone.
    if (writable_above(target) && target == facts_.receipt_file) return;
    const auto covers = [&](const HostPath& file) { return file.real == target; };
    if (writable_above(target) && std::ranges::any_of(facts_.env_files, covers)) {
      refuse(concat("hide ", quote(target), ", which may hold credentials, in a writable folder"),
             concat("show it with --write ", shell_quote(target),
                    ", work on a copy without it with --changes DIR"));
    }
    hide(target);
    out_.masks.push_back(target);
  }

  void add(const std::string& target, const Private&) { hide(target); }
  void add(const std::string& target, const OwnTerminals&) { hide(target); }
  void add(const std::string&, const Literal&) {
    throw std::logic_error("a policy makes no such step");
  }
  void add(const std::string&, const GitView&) {
    throw std::logic_error("no git view was asked for");
  }
  void add(const std::string& target, const OwnProcesses&) { shown_.emplace(target, Right::kRead); }
  void add(const std::string& target, const Symlink&) { moved().show_symlink(target); }
  // `missing` names what these would have done.
  void add(const std::string&, const Protect&) {}
  void add(const std::string&, const Pin&) {}
  void add(const std::string&, const Seal&) {}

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
  LandlockPlan out_;
  std::map<std::string, Right, std::less<>> shown_;
};

}  // namespace

LandlockPlan translate_for_landlock(Plan plan, const Job& job, int abi,
                                    const std::string& scratch) {
  return Translator(std::move(plan), job, abi, scratch).translate();
}

}  // namespace cordon
