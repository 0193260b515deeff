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
    // Any program needs these to start, to look up its own user and to learn the machine's size.
    "(allow process-fork)",
    "(allow signal process-info* (target self) (target same-sandbox))",
    R"((allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.sysv.")))",
    R"((allow sysctl-read (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.maxfiles") (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.maxproc") (sysctl-name "kern.ngroups")))",
    R"((allow sysctl-read (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version") (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated") (sysctl-name "vm.loadavg")))",
    "(allow ipc-posix-sem)",
    "(allow system-socket (socket-domain AF_UNIX))",
    R"((allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper")))",
    R"((allow file-read* (literal "/")))",
};
// These add to the planner's system folders. /System is not shown whole, since it holds user data.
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
// Only --net host gets the resolver and the certificate service, since both can reach any host.
constexpr std::array kHostNetwork{
    R"((allow network-outbound (remote ip "*:*")))",
    R"((allow network-bind network-inbound (local ip "*:*")))",
    "(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))",
    R"((allow sysctl-read (sysctl-name-prefix "net.routetable.")))",
    R"((allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.trustd.agent")))",
};
// These hold credentials in ~/Library/Application Support, which the shared table cannot name.
constexpr std::array kApplicationLogins{"Claude", "Firefox", "Google/Chrome"};
constexpr const char* kResolverSocket = "/private/var/run/mDNSResponder";

class ProfileWriter : public HostTreeReader {
 public:
  ProfileWriter(const Job& job, const RunPlaces& places)
      : HostTreeReader(job, places.scratch),
        places_(places),
        plan_(make_plan(policy_, facts_, {})) {
    for (Extension* extension : job.options.extensions) extension->amend(plan_);
  }

  Profile write() && {
    if (plan_.watch.any()) throw sandbox_exec_refusal("watch system calls, as --explain needs");
    add_system();
    add_network();
    for (const Rule& rule : plan_.rules) apply_rule(*this, rule);
    add_sockets();
    add_own_folders();
    add_masks();
    paths_.set(own_program(), PathRules::kRead);  // the starter
    for (auto& line : std::move(paths_).render()) lines_.push_back(std::move(line));
    move_environment();
    declare_missing();
    return {std::move(plan_), std::move(relocation_), std::move(lines_), std::move(masks_)};
  }

  using HostTreeReader::apply;

  // On macOS, /tmp and /var/tmp are symlinks, and a grant may name what they lead to.
  void apply(const std::string& target, const Private&) {
    paths_.set_default(resolver_.resolve(target).real, PathRules::kHidden);
  }

  void apply(const std::string& target, const Symlink&) {
    paths_.allow_stat(target);
    relocation_.show_symlink(target);
  }

  void apply(const std::string& target, const Hide&) {
    paths_.set(target, PathRules::kHidden);  // a copy holds nothing that is hidden
    masks_.push_back(target);
  }

  // add_masks() hides the git files that have credentials.
  void apply(const std::string& target, const Generate& file) {
    if (!facts_.git.cleaned.contains(target)) return relocation_.show_text(target, file.content);
    if (!relocation_.is_copied(target)) masks_.push_back(target);
  }

  void apply(const std::string& target, const Protect&) {
    paths_.set_default(relocation_.in_copy(target), PathRules::kUnwritable);
  }

  void apply(const std::string&, const Pin& pin) {
    for (const auto& folder : pin.folders) paths_.pin(relocation_.in_copy(folder));
  }

  // The Private rule before it has hidden the folder.
  void apply(const std::string& target, const Seal&) {
    if (target != "/") masks_.push_back(target);
  }

  void apply(const std::string& target, const ShowPublic&) { refuse_native_only(target); }
  // macOS has no /proc or /dev/pts. The receipt lists "private_pids" and "private_ptys".
  void apply(const std::string&, const OwnProcesses&) {}
  void apply(const std::string&, const OwnTerminals&) {}

 private:
  Refusal refusal(const std::string& what, const std::string& fix) const override {
    return sandbox_exec_refusal(what, fix);
  }

  void show_in_place(const Show& show) override {
    // macOS has no /sys, and /dev/tty would be the caller's own terminal.
    if (is_within(show.source, "/sys") || show.source == "/dev/tty") return;
    paths_.set(show.source, show.access == Access::kRead    ? PathRules::kRead
                            : show.access == Access::kWrite ? PathRules::kWrite
                                                            : PathRules::kDevice);
  }

  void show_relocated(const std::string& target, const std::string& folder) override {
    apply(target, Private{});
    relocated_.push_back(folder);
  }

  void show_read_only_in_copy(const std::string& target, const Show& show) override {
    const std::string place = relocation_.in_copy(target);
    if (show.source != place) relocation_.link_in_copy(target, show.source);
    paths_.set(place, PathRules::kUnwritable);
    paths_.set_default(show.source, PathRules::kRead);
  }

  std::string_view runs_folder() const { return parent_path(places_.scratch); }

  void add_system() {
    for (const char* path : kSystemPaths) paths_.set(path, PathRules::kRead);
    paths_.set("/dev/fd", PathRules::kDevice);
    for (const char* link : {"/etc", "/tmp", "/var"}) paths_.allow_stat(link);
  }

  void add_network() {
    if (!places_.proxy_port.empty()) {
      lines_.push_back(
          concat("(allow network-outbound (remote tcp \"localhost:", places_.proxy_port, "\"))"));
    }
    if (plan_.own_network) return;
    lines_.insert(lines_.end(), kHostNetwork.begin(), kHostNetwork.end());
    for (const char* path : {kResolverSocket, "/private/var/run/resolv.conf"}) {
      paths_.set(path, PathRules::kRead);
    }
    paths_.allow_sockets(kResolverSocket);
  }

  void add_sockets() {
    for (const auto& grant : facts_.grants) {
      if (grant.kind == GrantKind::kSocket) paths_.allow_sockets(grant.source.real);
    }
    if (facts_.workspace && policy_.workspace.mode == WorkspaceMode::kWrite) {
      paths_.allow_sockets(facts_.workspace->real);
    }
  }

  void add_own_folders() {
    // That folder holds this profile, and the folders of other runs.
    paths_.set(std::string(runs_folder()), PathRules::kHidden);
    Strings folders = std::move(relocated_);
    folders.insert(folders.end(), {relocation_.home(), relocation_.temp()});
    if (!facts_.settings.copies.empty()) folders.push_back(relocation_.spare_settings());
    for (const auto& folder : places_.user_folders) {
      folders.push_back(join_path(folder, places_.own_name));
    }
    for (const auto& folder : folders) {
      paths_.set(folder, PathRules::kWrite);
      paths_.allow_sockets(folder);
    }
  }

  // The plan hides a path only where a grant shows it under the same spelling. On macOS another
  // spelling may reach the same file, so this hides each of them whether or not it is granted.
  void add_masks() {
    for (const auto& path : facts_.credentials) paths_.set_default(path.real, PathRules::kHidden);
    for (const char* name : kApplicationLogins) {
      paths_.set_default(join_path(facts_.home.real, concat("Library/Application Support/", name)),
                         PathRules::kHidden);
    }
    // No file can replace another here, so one with credentials in it is hidden whole.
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
    relocation_.move_environment(plan_);
    // Foundation takes no notice of HOME, and drafts an atomic write in TemporaryItems, beneath
    // the user's temporary folder.
    plan_.environment.try_emplace("CFFIXED_USER_HOME", relocation_.home());
    plan_.environment.try_emplace("DIRHELPER_USER_DIR_SUFFIX", places_.own_name);
  }

  void declare_missing() {
    Strings& missing = plan_.missing;
    missing = {"private_pids",  "private_ipc",     "private_tmp",
               "private_ptys",  "cache_writes",    "syscall_filter",
               "ended_daemons", "hidden_metadata", "cleaned_git_config"};
    if (facts_.workspace && policy_.workspace.mode == WorkspaceMode::kWrite) {
      missing.emplace_back("host_sockets_in_workspace");
    }
    if (plan_.own_network) missing.emplace_back("own_loopback");
    if (!places_.proxy_port.empty()) missing.emplace_back("clients_without_proxy");
    if (facts_.caller.id.uid == 0) missing.emplace_back("root_only_files");
  }

  const RunPlaces& places_;
  Plan plan_;
  Strings lines_{kOpening.begin(), kOpening.end()};
  PathRules paths_;
  Resolver resolver_;
  Strings relocated_;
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
  if (!limits.empty()) throw sandbox_exec_refusal("enforce " + join(limits, ", "), "add" + lifted);
  const auto refuse_if = [](bool asked, const char* option) {
    if (asked) throw sandbox_exec_refusal(concat("enforce ", option));
  };
  refuse_if(!policy.limits.rlimits.empty(), "--rlimit");
  refuse_if(!policy.filesystem.tmpfs.empty(), "--tmpfs");
  refuse_if(!policy.syscalls.deny.empty(), "--deny-syscall");
  refuse_if(policy.syscalls.nested.value_or(false), "--nested");
  refuse_if(policy.user && policy.user != job.facts.caller.id, "--user");
  refuse_if(policy.image.has_value(), "--image");
  refuse_if(!policy.network.secrets.empty(), "--secret-for");
  if (!policy.network.rules.empty()) {
    throw sandbox_exec_refusal("enforce --rule, which the policies of registries use too",
                               "name the hosts with --allow alone");
  }
  // A profile that lets a server listen on the loopback lets it listen on every address.
  refuse_if(!policy.network.publish.empty(), "--publish");
}

Profile make_profile(const Job& job, const RunPlaces& places) {
  if (job.facts.workspace && is_within(places.scratch, job.facts.workspace->real)) {
    throw sandbox_exec_refusal(concat("keep its profile, in ", quote(parent_path(places.scratch)),
                                      ", out of the workspace"),
                               "choose a smaller workspace");
  }
  return ProfileWriter(job, places).write();
}

}  // namespace cordon
