#include "backend/landlock/plan.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

// Landlock only adds rights, so nothing inside a writable folder can be hidden or read-only.
class LandlockTranslator : public HostTreeReader {
 public:
  LandlockTranslator(Plan plan, const Job& job, int abi, const std::string& scratch)
      : HostTreeReader(job, scratch),
        scratch_(scratch),
        plan_(std::move(plan)),
        rules_{.abi = abi, .network = !plan_.own_network} {}

  LandlockPlan translate() && {
    check_policy();
    for (const Rule& rule : plan_.rules) {
      // The copy was made without what these rules would cover.
      const bool covers =
          is_one_of<Hide, Generate, Private, CopyOnWrite, ShowPublic, OwnProcesses, OwnTerminals>(
              rule.action);
      if (!covers || !relocation_.is_copied(rule.target)) apply_rule(*this, rule);
    }
    for (const auto& [path, right] : shown_) allow(right, path);
    allow(Right::kWrite, scratch_);
    for (const auto& path : plan_.sockets.allowed_paths) allow(Right::kSocket, path);
    relocation_.move_environment(plan_);
    refuse_shared_ipc();
    declare_missing();
    return {std::move(plan_), std::move(relocation_), std::move(rules_), std::move(masks_)};
  }

  using HostTreeReader::apply;

  void apply(const std::string& target, const ShowPublic&) {
    relocation_.show(target);
    // Only /etc is searched for private files. Searching all of /usr would take seconds.
    if (target != "/etc") return grant(target, Right::kRead);
    grant(target, Right::kReadPublic);
    hide(target);  // from a grant of the root folder
  }

  void apply(const std::string& target, const Generate& file) {
    if (facts_.git.cleaned.contains(target)) {
      throw refusal(
          concat("hide the credentials in ", quote(target)),
          concat("take them out (for actions/checkout, persist-credentials: false), show them "
                 "with --write ",
                 shell_quote(target)));
    }
    relocation_.show_text(target, file.content);
    // No file can replace another here, but the host's may be shown if it is the same.
    if (!grant_above(target) && read_if_regular(target) == file.content) {
      shown_.emplace(target, Right::kRead);
    }
  }

  void apply(const std::string& target, const Hide&) {
    if (facts_.state && is_within(target, facts_.home.real) && !grant_above(target)) {
      throw refusal(concat("hide ", quote(target), " inside the kept home"),
                    "remove it from there");
    }
    // The receipt is written anew once the command has gone.
    if (writable_above(target) && target == facts_.receipt_file) return;
    if (writable_above(target) &&
        std::ranges::count(facts_.env_files, target, &HostPath::real) > 0) {
      throw refusal(
          concat("hide ", quote(target), ", which may hold credentials, in a writable folder"),
          concat("show it with --write ", shell_quote(target),
                 ", work on a copy without it with --changes DIR"));
    }
    hide(target);
    masks_.push_back(target);
  }

  void apply(const std::string& target, const Private&) { hide(target); }
  void apply(const std::string& target, const OwnTerminals&) { hide(target); }
  void apply(const std::string& target, const OwnProcesses&) {
    shown_.emplace(target, Right::kRead);
  }
  void apply(const std::string& target, const Symlink&) { relocation_.show_symlink(target); }
  // Landlock cannot enforce these two. The receipt lists "git_read_only" and "pinned_paths".
  void apply(const std::string&, const Protect&) {}
  void apply(const std::string&, const Pin&) {}
  // The Private rule before it has hidden the folder, so nothing can be written there.
  void apply(const std::string&, const Seal&) {}

 private:
  Refusal refusal(const std::string& what, const std::string& fix) const override {
    return {"the landlock backend cannot " + what, fix + ", or use --backend native"};
  }

  void show_in_place(const Show& show) override {
    if (show.access == Access::kDevice && show.is_folder && !is_within(show.source, "/dev")) {
      throw refusal(concat("keep the ordinary files in ", quote(show.source), " read-only"),
                    "give --device each device");
    }
    grant(show.source, show.access == Access::kRead    ? Right::kRead
                       : show.access == Access::kWrite ? Right::kWrite
                                                       : Right::kDevice);
  }

  void show_relocated(const std::string& target, const std::string& folder) override {
    hide(target);
    allow(Right::kWrite, folder);
  }

  void show_read_only_in_copy(const std::string& target, const Show& show) override {
    if (relocation_.in_copy(show.source) != relocation_.in_copy(target))
      throw cannot_show_at(target, show);
    throw refusal(concat("keep ", quote(target), " read-only in a copy"), "grant it with --write");
  }

  void allow(Right right, const std::string& path) { rules_.paths.push_back({right, path}); }

  void check_policy() {
    const auto refuse_if = [&](bool asked, std::string_view option, const char* reason) {
      if (asked) throw refusal(concat("enforce ", option, ": ", reason), "leave it out");
    };
    refuse_if(!policy_.filesystem.tmpfs.empty(), "--tmpfs", "it mounts nothing");
    refuse_if(is_limited(policy_.limits.shm), "--shm-size", "it mounts nothing");
    refuse_if(is_limited(policy_.limits.disk), "--disk", "it cannot count what a command hides");
    refuse_if(policy_.workspace.git == GitAccess::kRead &&
                  policy_.workspace.mode == WorkspaceMode::kWrite && !facts_.git.folders.empty(),
              "--git read", "it cannot keep .git read-only in a writable workspace");
    refuse_if(policy_.user && policy_.user != plan_.outside, "--user", "it maps no identities");
    refuse_if(!policy_.filesystem.sockets.empty() && !rules_.guards_unix_sockets(), "--socket",
              "before ABI 9, Landlock cannot tell one socket from another");
    refuse_if(!facts_.substitutes.read_only.empty(), "--base",
              "it cannot keep restored tests read-only");
    refuse_if(contains(plan_.filter.allow, "@any_socket") && !rules_.network,
              "--allow-syscall @any_socket", "without --net host it refuses every network socket");
    for (const char* call : {"@32bit", "@io_uring", "io_uring_setup"}) {
      refuse_if(contains(plan_.filter.allow, call), concat("--allow-syscall ", call),
                "it is a way around the filter that stands in for namespaces");
    }
  }

  // Returns the nearest grant above `path`, unless a hole lies in between.
  const std::pair<const std::string, Right>* grant_above(std::string_view path) const {
    while (path.size() > 1) {
      path = parent_path(path);
      if (const auto found = shown_.find(path); found != shown_.end()) return &*found;
      if (rules_.holes.contains(path)) break;
    }
    return nullptr;
  }

  const std::string* writable_above(std::string_view path) const {
    const auto* above = grant_above(path);
    while (above && above->second != Right::kWrite) above = grant_above(above->first);
    return above ? &above->first : nullptr;
  }

  void grant(const std::string& path, Right right) {
    if (const std::string* above = writable_above(path);
        above && (right == Right::kRead || right == Right::kReadPublic)) {
      throw refusal(concat("keep ", quote(path), " read-only inside the writable ", quote(*above)),
                    "grant it with --write, make less writable");
    }
    shown_.emplace(path, right);
  }

  void hide(const std::string& path) {
    if (const std::string* above = writable_above(path)) {
      throw refusal(concat("hide ", quote(path), " inside the writable ", quote(*above)),
                    "move it out, make less writable");
    }
    rules_.holes.insert(path);
  }

  // With no IPC namespace, these calls would reach the host's objects and message queues.
  void refuse_shared_ipc() {
    const Strings& allowed = plan_.filter.allow;
    for (const auto& [group, calls] : tables::syscall_groups()) {
      if (group != "@ipc" || contains(allowed, group)) continue;
      for (const auto call : split(calls, ' ')) {
        if (!contains(allowed, call)) rules_.refused_calls.emplace_back(call);
      }
    }
  }

  void declare_missing() {
    Strings& missing = plan_.missing;
    // Where Landlock cannot guard host sockets, the filter refuses all Unix sockets.
    std::erase(missing, "host_sockets_in_grants");
    std::erase(missing, "host_abstract_sockets");
    missing.insert(missing.end(), {"private_pids", "private_ipc", "private_tmp", "private_ptys",
                                   "hidden_metadata", "masks_in_grants", "pinned_paths",
                                   "git_read_only", "cache_writes", "visible_limits"});
    if (!rules_.network) missing.emplace_back("own_loopback");
    if (!rules_.guards_unix_sockets()) missing.emplace_back("unix_sockets");
    if (!rules_.moves_files()) missing.emplace_back("rename_across_folders");
    if (plan_.outside.uid == 0) missing.emplace_back("root_only_files");
  }

  const std::string& scratch_;
  Plan plan_;
  HostRules rules_;
  std::map<std::string, Right, std::less<>> shown_;
};

}  // namespace

LandlockPlan translate_for_landlock(Plan plan, const Job& job, int abi,
                                    const std::string& scratch) {
  return LandlockTranslator(std::move(plan), job, abi, scratch).translate();
}

}  // namespace cordon
