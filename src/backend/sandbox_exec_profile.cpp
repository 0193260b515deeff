#include "backend/sandbox_exec_profile.hpp"

#include <array>
#include <climits>
#include <set>

#include "base/error.hpp"
#include "base/path.hpp"
#include "plan/planner.hpp"
#include "policy/tables.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

// What any program needs to start, to look up its own user and to size itself.
constexpr std::array kOpening{
    "(version 1)",
    "(deny default)",
    "(allow process-fork process-exec)",
    "(allow signal process-info* (target same-sandbox))",
    R"((allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os") (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version") (sysctl-name "vm.loadavg")))",
    "(allow ipc-posix-sem)",
    R"((allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper")))",
    R"((allow file-read* (literal "/")))",
    R"((allow file-read-metadata (literal "/etc") (literal "/tmp") (literal "/var")))",
    R"((allow file-read* file-write* (subpath "/dev/fd")))",
};
// Beside those that the planner finds. Not all of /System, which holds the data volume too.
constexpr std::array kSystemFolders{
    "/System/Library",         "/System/Cryptexes",    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",          "/Library/Developer",   "/Library/Frameworks",
    "/Applications/Xcode.app", "/private/var/db/dyld", "/private/var/db/timezone",
    "/private/var/select"};
constexpr std::array kHostNetwork{
    R"((allow network-outbound (remote ip "*:*")))",
    R"((allow network-bind network-inbound (local ip "*:*")))",
    R"((allow network-outbound (literal "/private/var/run/mDNSResponder")))",
    R"((allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.trustd.agent")))",
};

[[noreturn]] void refuse(const std::string& what, const char* fix = "leave it out") {
  throw Refusal("the sandbox-exec backend cannot " + what, concat(fix, ", or run on Linux"));
}

std::string quoted(std::string_view path) {
  std::string text = "\"";
  for (const char letter : path) {
    if (std::iscntrl(static_cast<unsigned char>(letter)) != 0) {
      refuse(concat("name ", quote(path), ", which has a control character"), "rename it");
    }
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + "\"";
}

void refuse_the_unenforceable(const Job& job) {
  const Policy& policy = job.policy;
  for (const auto& field : kLimitFields) {
    const bool is_supervisors = field.member == &Limits::timeout || field.member == &Limits::output;
    if (is_limited(policy.limits.*field.member) && !is_supervisors) {
      refuse(concat("enforce ", field.option), "lift the limit with the value none");
    }
  }
  const auto unless = [](bool asked, const char* option) {
    if (asked) refuse(concat("enforce ", option));
  };
  unless(!policy.limits.rlimits.empty(), "--rlimit");
  unless(!policy.filesystem.tmpfs.empty(), "--tmpfs");
  unless(!policy.syscalls.deny.empty(), "--deny-syscall");
  unless(policy.syscalls.nested.value_or(false), "--nested");
  unless(policy.user && policy.user != job.facts.caller.id, "--user");
  unless(policy.image.has_value(), "--image");
  unless(needs_relay(policy), "--allow, --allow-private or --publish");
  unless(policy.workspace.mode == WorkspaceMode::kCopy, "--workspace-mode copy");
}

// Foundation writes a file atomically by way of this folder, whatever TMPDIR says inside.
std::string foundation_drafts(const Caller& caller) {
  std::string folder = caller.expand("$TMPDIR");
#ifdef __APPLE__
  std::array<char, PATH_MAX> own{};
  if (confstr(_CS_DARWIN_USER_TEMP_DIR, own.data(), own.size()) > 0) folder = own.data();
#endif
  return folder.empty() ? ""
                        : join_path(Resolver().resolve(normal_path(folder)).real, "TemporaryItems");
}

// Steps come parents first, so each rule overrides those for the folders above it, as a mount does.
class Renderer {
 public:
  Renderer(const Job& job, const std::string& scratch)
      : policy_(job.policy),
        facts_(job.facts),
        scratch_(scratch),
        home_(facts_.state ? facts_.state->real : join_path(scratch, kProfileHome)),
        out_{{kOpening.begin(), kOpening.end()}, make_plan(policy_, facts_, {})} {
    for (Companion* companion : job.options.companions) companion->amend(out_.plan);
  }

  Profile render() && {
    if (out_.plan.watch.any()) refuse("watch system calls, as --explain needs");
    for (const char* folder : kSystemFolders) show(folder, false);
    if (!out_.plan.own_network)
      out_.rules.insert(out_.rules.end(), kHostNetwork.begin(), kHostNetwork.end());
    for (const Step& step : out_.plan.steps) {
      std::visit([&](const auto& action) { add(step.target, action); }, step.action);
    }
    const std::string drafts = foundation_drafts(facts_.caller);
    if (!drafts.empty()) show(drafts, true);
    // The planner masks only what its own grants show.
    for (const auto& hidden : facts_.hidden) hide(hidden.real);
    // The profile is in there, and so are other runs.
    hide(std::string(parent_path(scratch_)));
    for (const auto& folder : {home_, join_path(scratch_, kProfileTemp)}) {
      show(folder, true);
      allow_sockets(folder);
    }
    for (const auto& path : passed_) rule("allow file-read-metadata", "literal", path);
    for (const auto& path : pinned_) rule("deny file-write-unlink", "literal", path);
    move_environment();
    declare_missing();
    return std::move(out_);
  }

 private:
  void rule(std::string_view action, std::string_view filter, std::string_view path) {
    out_.rules.push_back(concat("(", action, " (", filter, " ", quoted(path), "))"));
  }

  // Programs look at each folder on the way to a path.
  void pass_through(std::string_view path) {
    while (path != "/" && passed_.emplace(path).second) path = parent_path(path);
  }

  void show(const std::string& path, bool writable) {
    rule(writable ? "allow file-read* file-write*" : "allow file-read*", "subpath", path);
    if (!writable) rule("deny file-write*", "subpath", path);
    pass_through(parent_path(path));
    shown_.insert(path);
  }

  void hide(const std::string& path) {
    rule("deny file-read* file-write* network-bind network-outbound", "subpath", path);
  }

  void allow_sockets(const std::string& path) {
    rule("allow network-bind network-inbound network-outbound", "subpath", path);
  }

  void add(const std::string& target, const Bind& bind) {
    if (facts_.state && bind.source == facts_.state->real) return hide(target);
    if (bind.source != target) {
      refuse(concat("show ", quote(bind.source), " at ", quote(target)),
             "grant it at its own path");
    }
    if (is_within(target, "/sys") || target == "/dev/tty") return;
    show(target, bind.access != Access::kRead);
    if (bind.access == Access::kDevice) rule("allow file-ioctl", "subpath", target);
    if (sockets_.contains(target)) allow_sockets(target);
    // A mount point could not be renamed either.
    if (bind.access == Access::kWrite) pinned_.insert(target);
  }

  void add(const std::string& target, const Overlay&) { show(target, false); }
  void add(const std::string& target, const Private&) { hide(Resolver().resolve(target).real); }
  void add(const std::string& target, const Symlink&) { pass_through(target); }

  void add(const std::string& target, const Mask&) {
    hide(target);
    out_.masks.push_back(target);
  }

  // No file can stand in for another, so one with credentials in it is hidden whole.
  void add(const std::string& target, const Text&) {
    if (facts_.git.cleaned.contains(target)) add(target, Mask{});
  }

  void add(const std::string& target, const Rebind&) {
    rule("deny file-write*", "subpath", target);
  }
  void add(const std::string&, const Pin& pin) {
    pinned_.insert(pin.folders.begin(), pin.folders.end());
  }

  void add(const std::string& target, const Seal&) {
    if (target != "/") out_.masks.push_back(target);
  }

  // These are Linux's.
  template <typename Other>
  void add(const std::string&, const Other&) {}

  std::set<std::string> socket_grants() const {
    std::set<std::string> paths;
    for (const auto& grant : facts_.grants) {
      if (grant.kind == GrantKind::kSocket) paths.insert(grant.source.real);
    }
    return paths;
  }

  void move_environment() {
    auto& environment = out_.plan.environment;
    const auto move = [&](const std::string& name, const std::string& value) {
      if (!policy_.environment.set.contains(name)) environment[name] = value;
    };
    move("HOME", home_);
    move("TMPDIR", join_path(scratch_, kProfileTemp));
    // Toolchains would look for their folders in the new home.
    for (const auto& toolchain : tables::toolchain_homes()) {
      const std::string path = facts_.caller.expand(toolchain.at);
      if (!toolchain.variable.empty() && (shown_.contains(path) || passed_.contains(path))) {
        environment.emplace(toolchain.variable, path);
      }
    }
    if (out_.plan.chdir == facts_.home.real && !shown_.contains(out_.plan.chdir)) {
      out_.plan.chdir = home_;
      move("PWD", home_);
    }
  }

  void declare_missing() {
    Strings& missing = out_.plan.missing;
    missing = {"private_pids", "private_ipc",    "private_tmp",  "private_ptys",
               "cache_writes", "syscall_filter", "ended_daemons"};
    if (out_.plan.own_network) missing.emplace_back("own_loopback");
    if (facts_.caller.id.uid == 0)
      missing.insert(missing.end(), {"root_only_files", "setuid_files"});
  }

  const Policy& policy_;
  const HostFacts& facts_;
  const std::string& scratch_;
  const std::string home_;
  const std::set<std::string> sockets_ = socket_grants();
  Profile out_;
  std::set<std::string, std::less<>> shown_, passed_, pinned_;
};

}  // namespace

Profile make_profile(const Job& job, const std::string& scratch) {
  refuse_the_unenforceable(job);
  if (job.facts.workspace && is_within(scratch, job.facts.workspace->real)) {
    refuse(concat("keep its profile, in ", quote(parent_path(scratch)), ", out of the workspace"),
           "choose a smaller workspace");
  }
  return Renderer(job, scratch).render();
}

}  // namespace cordon
