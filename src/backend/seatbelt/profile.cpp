#include "backend/seatbelt/profile.hpp"

#include <array>

#include "backend/seatbelt/rules.hpp"
#include "base/path.hpp"
#include "base/program.hpp"
#include "plan/planner.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

constexpr std::array kOpening{
    "(version 1)",
    "(deny default)",
    // The default leaves these open. The first gives away other processes' environments, and the
    // two commands of fcntl change a file through a read-only descriptor.
    "(deny process-info* file-link file-clone)",
    "(deny system-fcntl (fcntl-command 80 110))",
    "(deny file-write-setugid)",
    // What any program needs to start, to look up its own user and to size itself.
    "(allow process-fork)",
    "(allow signal process-info* (target self) (target same-sandbox))",
    R"((allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")))",
    R"((allow sysctl-read (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.maxfiles") (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.maxproc") (sysctl-name "kern.ngroups")))",
    R"((allow sysctl-read (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version") (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated") (sysctl-name "vm.loadavg")))",
    "(allow ipc-posix-sem)",
    "(allow system-socket (socket-domain AF_UNIX))",
    R"((allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper")))",
    R"((allow file-read* (literal "/")))",
};
// Beside those that the planner finds. Not all of /System, which holds the data volume too.
constexpr std::array kSystemPaths{"/Applications/Xcode.app",
                                  "/Library/Apple",
                                  "/Library/Developer",
                                  "/Library/Frameworks",
                                  "/Library/Java",
                                  "/Library/Preferences/com.apple.dt.Xcode.plist",
                                  "/System/Cryptexes",
                                  "/System/Library",
                                  "/System/Volumes/Preboot/Cryptexes",
                                  "/private/var/db/dyld",
                                  "/private/var/db/timezone",
                                  "/private/var/db/xcode_select_link",
                                  "/private/var/select"};
// The resolver and the certificate service go out on the command's behalf, to any host.
constexpr std::array kHostNetwork{
    R"((allow network-outbound (remote ip "*:*")))",
    R"((allow network-bind network-inbound (local ip "*:*")))",
    "(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))",
    R"((allow sysctl-read (sysctl-name-prefix "net.routetable.")))",
    R"((allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.trustd.agent")))",
};
// Credentials in ~/Library/Application Support, whose name the shared table cannot hold.
constexpr std::array kApplicationLogins{"Claude", "Firefox", "Google/Chrome"};
constexpr const char* kResolverSocket = "/private/var/run/mDNSResponder";

class Renderer {
 public:
  Renderer(const Job& job, const RunPlaces& places)
      : policy_(job.policy),
        facts_(job.facts),
        places_(places),
        out_{make_plan(policy_, facts_, {}),
             {job, places.scratch},
             {kOpening.begin(), kOpening.end()}} {
    for (Extension* extension : job.options.extensions) extension->amend(out_.plan);
  }

  Profile render() && {
    if (out_.plan.watch.any()) refuse_for_sandbox_exec("watch system calls, as --explain needs");
    add_system();
    add_network();
    for (const Rule& rule : out_.plan.rules) {
      std::visit([&](const auto& action) { add(rule.target, action); }, rule.action);
    }
    add_sockets();
    add_own_folders();
    add_masks();
    paths_.set(own_program(), PathRules::kRead);  // the starter
    for (auto& rule : std::move(paths_).render()) out_.rules.push_back(std::move(rule));
    move_environment();
    declare_missing();
    return std::move(out_);
  }

 private:
  Relocation& moved() { return out_.relocation; }
  std::string_view runs_folder() const { return parent_path(places_.scratch); }

  void add_system() {
    for (const char* path : kSystemPaths) paths_.set(path, PathRules::kRead);
    paths_.set("/dev/fd", PathRules::kDevice);
    for (const char* link : {"/etc", "/tmp", "/var"}) paths_.pass_through(link);
  }

  void add_network() {
    if (!places_.proxy_port.empty()) {
      out_.rules.push_back(
          concat("(allow network-outbound (remote tcp \"localhost:", places_.proxy_port, "\"))"));
    }
    if (out_.plan.own_network) return;
    out_.rules.insert(out_.rules.end(), kHostNetwork.begin(), kHostNetwork.end());
    for (const char* path : {kResolverSocket, "/private/var/run/resolv.conf"}) {
      paths_.set(path, PathRules::kRead);
    }
    paths_.allow_sockets(kResolverSocket);
  }

  void add(const std::string& target, const Show& bind) {
    if (is_within(target, "/sys") || target == "/dev/tty") return;
    if (moved().is_moved(target, bind)) {
      add(target, Private{});
      return moved_folders_.push_back(bind.source);
    }
    if (moved().is_copied(target) && bind.access == Access::kRead) {
      if (bind.source != moved().in_copy(target)) moved().link_in_copy(target, bind.source);
      paths_.set(moved().in_copy(target), PathRules::kFrozen);
      return paths_.set_default(bind.source, PathRules::kRead);
    }
    if (bind.source != target || moved().is_copied(target)) {
      refuse_for_sandbox_exec(
          concat("show ", quote(bind.source), " at ", quote(moved().in_copy(target))),
          "grant it at its own path, outside any copy");
    }
    moved().show(target);
    paths_.set(target, bind.access == Access::kRead    ? PathRules::kRead
                       : bind.access == Access::kWrite ? PathRules::kWrite
                                                       : PathRules::kDevice);
  }

  void add(const std::string& target, const CopyOnWrite&) {
    if (!moved().start_empty(target)) add(target, Show{target});
  }

  // Here /tmp and /var/tmp are symlinks, and a grant may name what they lead to.
  void add(const std::string& target, const Private&) {
    paths_.set_default(resolver_.resolve(target).real, PathRules::kHidden);
  }

  void add(const std::string& target, const Symlink&) {
    paths_.pass_through(target);
    moved().show_symlink(target);
  }

  void add(const std::string& target, const Hide&) {
    paths_.set(target, PathRules::kHidden);  // a copy holds nothing that is hidden
    out_.masks.push_back(target);
  }

  void add(const std::string& target, const Generate& text) {
    if (!facts_.git.cleaned.contains(target)) return moved().show_text(target, text.content);
    if (!moved().is_copied(target)) out_.masks.push_back(target);
  }

  void add(const std::string&, const GitView&) {
    throw std::logic_error("no git view was asked for");
  }

  void add(const std::string& target, const Protect&) {
    paths_.set_default(moved().in_copy(target), PathRules::kFrozen);
  }

  void add(const std::string&, const Pin& pin) {
    for (const auto& folder : pin.folders) paths_.pin(moved().in_copy(folder));
  }

  void add(const std::string& target, const Seal&) {
    if (target != "/") out_.masks.push_back(target);
  }

  // These are Linux's.
  template <typename Other>
  void add(const std::string&, const Other&) {}

  void add_sockets() {
    for (const auto& grant : facts_.grants) {
      if (grant.kind == GrantKind::kSocket) paths_.allow_sockets(grant.source.real);
    }
    if (facts_.workspace && policy_.workspace.mode == WorkspaceMode::kWrite) {
      paths_.allow_sockets(facts_.workspace->real);
    }
  }

  void add_own_folders() {
    // The profile is in there, and so are other runs.
    paths_.set(std::string(runs_folder()), PathRules::kHidden);
    Strings folders = std::move(moved_folders_);
    folders.insert(folders.end(), {moved().home(), moved().temp()});
    if (!facts_.settings.copies.empty()) folders.push_back(moved().spare_settings());
    for (const auto& folder : places_.user_folders) {
      folders.push_back(join_path(folder, places_.own_name));
    }
    for (const auto& folder : folders) {
      paths_.set(folder, PathRules::kWrite);
      paths_.allow_sockets(folder);
    }
  }

  // The planner masks only what it sees its grants show, and it goes by their spelling.
  void add_masks() {
    for (const auto& path : facts_.credentials) paths_.set_default(path.real, PathRules::kHidden);
    for (const char* name : kApplicationLogins) {
      paths_.set_default(join_path(facts_.home.real, concat("Library/Application Support/", name)),
                         PathRules::kHidden);
    }
    // No file can stand in for another, so one with credentials in it is hidden whole.
    for (const auto& file : facts_.git.cleaned) paths_.set_default(file.first, PathRules::kHidden);
    for (const auto& path : facts_.hidden) {
      if (is_within(runs_folder(), path.real)) {
        paths_.set(path.real, PathRules::kHidden);  // the run's own folders stay
      } else {
        paths_.hide_all(path.real);
      }
    }
  }

  void move_environment() {
    moved().move_environment(out_.plan);
    // Foundation takes no notice of HOME, and drafts an atomic write in TemporaryItems, beneath
    // the user's temporary folder.
    out_.plan.environment.try_emplace("CFFIXED_USER_HOME", moved().home());
    out_.plan.environment.try_emplace("DIRHELPER_USER_DIR_SUFFIX", places_.own_name);
  }

  void declare_missing() {
    Strings& missing = out_.plan.missing;
    missing = {"private_pids",  "private_ipc",     "private_tmp",
               "private_ptys",  "cache_writes",    "syscall_filter",
               "ended_daemons", "hidden_metadata", "cleaned_git_config"};
    if (facts_.workspace && policy_.workspace.mode == WorkspaceMode::kWrite) {
      missing.emplace_back("host_sockets_in_workspace");
    }
    if (out_.plan.own_network) missing.emplace_back("own_loopback");
    if (!places_.proxy_port.empty()) missing.emplace_back("clients_without_proxy");
    if (facts_.caller.id.uid == 0) missing.emplace_back("root_only_files");
  }

  const Policy& policy_;
  const HostFacts& facts_;
  const RunPlaces& places_;
  Profile out_;
  PathRules paths_;
  Resolver resolver_;
  Strings moved_folders_;
};

}  // namespace

void refuse_the_unenforceable(const Job& job) {
  const Policy& policy = job.policy;
  Strings limits;
  std::string lifted;
  for (const auto& field : kLimitFields) {
    const bool is_supervisors = field.member == &Limits::timeout || field.member == &Limits::output;
    if (!is_limited(policy.limits.*field.member) || is_supervisors) continue;
    limits.emplace_back(field.option);
    lifted += concat(" ", field.option, " none");
  }
  if (!limits.empty()) refuse_for_sandbox_exec("enforce " + join(limits, ", "), "add" + lifted);
  const auto unless = [](bool asked, const char* option) {
    if (asked) refuse_for_sandbox_exec(concat("enforce ", option));
  };
  unless(!policy.limits.rlimits.empty(), "--rlimit");
  unless(!policy.filesystem.tmpfs.empty(), "--tmpfs");
  unless(!policy.syscalls.deny.empty(), "--deny-syscall");
  unless(policy.syscalls.nested.value_or(false), "--nested");
  unless(policy.user && policy.user != job.facts.caller.id, "--user");
  unless(policy.image.has_value(), "--image");
  // A profile that lets a server listen on the loopback lets it listen on every address.
  unless(!policy.network.publish.empty(), "--publish");
}

Profile make_profile(const Job& job, const RunPlaces& places) {
  if (job.facts.workspace && is_within(places.scratch, job.facts.workspace->real)) {
    refuse_for_sandbox_exec(concat("keep its profile, in ", quote(parent_path(places.scratch)),
                                   ", out of the workspace"),
                            "choose a smaller workspace");
  }
  return Renderer(job, places).render();
}

}  // namespace cordon
