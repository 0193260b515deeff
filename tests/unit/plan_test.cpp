#include <rapidcheck.h>

#include <set>

#include "base/path.hpp"
#include "made_up_host.hpp"
#include "plan/guards.hpp"

namespace cordon::made_up {
namespace {

using Table = std::vector<std::pair<std::string, std::string>>;

// What the command finds at `path` once every rule has been applied in order.
std::string access_at(const Plan& plan, const std::string& path) {
  std::string access = "absent";
  std::string decided_at;
  for (const auto& [target, action, optional] : plan.rules) {
    if (!is_within(path, target)) continue;
    if (const auto* protect = std::get_if<Protect>(&action)) {
      if (protect->read_only && access.starts_with("write ")) access.replace(0, 5, "read");
      if (protect->read_only && access.starts_with("overlay ")) access.replace(0, 7, "read");
    } else if (const auto* seal = std::get_if<Seal>(&action)) {
      if (seal->hides && decided_at == target) access = "hidden";
    } else if (const auto* show = std::get_if<Show>(&action)) {
      const Strings verbs{"read ", "write ", "device "};
      access =
          verbs.at(static_cast<size_t>(show->access)) + rebase_path(path, target, show->source);
    } else if (const auto* overlay = std::get_if<CopyOnWrite>(&action)) {
      access = "overlay " + rebase_path(path, target, overlay->source);
    } else if (!is_one_of<Pin>(action)) {
      const std::string line = describe(Rule{target, action});
      access = is_one_of<Hide>(action) ? "hidden" : line.substr(0, line.find(' '));
    }
    if (!is_one_of<Protect, Seal, Pin>(action)) decided_at = target;
  }
  return access;
}

void check_access(const Host& host, const Table& table) {
  const Plan plan = host.plan();
  for (const auto& row : table) {
    INFO(row.first);
    CHECK(access_at(plan, row.first) == row.second);
  }
}

// The last rule of this kind for `target`, or a default one if there is none.
template <typename Kind>
Kind rule_for(const Host& host, std::string_view target) {
  Kind found{};
  for (const Rule& rule : host.plan().rules) {
    if (rule.target == target && is_one_of<Kind>(rule.action)) found = std::get<Kind>(rule.action);
  }
  return found;
}

std::string pins_of(const Host& host, std::string_view target) {
  return join(rule_for<Pin>(host, target).folders, " ");
}

std::string variable(const Host& host, const std::string& name) {
  const auto environment = host.plan().environment;
  return environment.contains(name) ? environment.at(name) : "(unset)";
}

std::string any_path(std::string top) {
  for (int depth = *rc::gen::inRange(1, 4); depth > 0; --depth) {
    top += *rc::gen::element<std::string>("/a", "/b", "/a-b");
  }
  return top;
}

// Some grants beneath /data and one hidden path. With `elsewhere`, some are shown beneath /mnt.
Host any_host(bool elsewhere) {
  Host host;
  for (int count = *rc::gen::inRange(1, 7); count > 0; --count) {
    const auto kind = *rc::gen::element(GrantKind::kRead, GrantKind::kWrite);
    const std::string source = any_path("/data");
    host.grant(kind, folder(source),
               elsewhere && *rc::gen::arbitrary<bool>() ? any_path("/mnt") : "");
  }
  host.hide(any_path("/data"));
  return host;
}

// Every path that any_path() gives beneath /data or /mnt, and one level more.
Strings all_paths() {
  Strings paths{"/data", "/mnt"};
  for (size_t next = 0; paths.size() < 2 * (1 + 3 + 9 + 27 + 81); ++next) {
    for (const char* name : {"/a", "/b", "/a-b"}) paths.push_back(paths[next] + name);
  }
  return paths;
}

TEST_CASE("by default only the workspace is writable on the host") {
  check_access({}, {{"/work/src/main.c", "write /work/src/main.c"},
                    {"/usr/bin/cc", "read /usr/bin/cc"},
                    {"/etc/profile", "read /etc/profile"},
                    {"/home/user/.bashrc", "private"},
                    {"/tmp/x", "private"},
                    {"/var/tmp/x", "private"},
                    {"/run/docker.sock", "private"},
                    {"/dev/shm/x", "private"},
                    {"/dev/null", "device /dev/null"},
                    {"/proc/1", "proc"},
                    {"/dev/pts/0", "devpts"},
                    {"/dev/sda", "absent"},
                    {"/home/other", "absent"},
                    {"/workshop", "absent"}});
}

TEST_CASE("the root folder is sealed last") {
  CHECK(describe(Host().plan().rules.back()) == "seal /");
}

TEST_CASE("the workspace's mode decides its access") {
  Host host;
  host.policy.workspace.mode = WorkspaceMode::kRead;
  check_access(host, {{"/work/x", "read /work/x"}});
  host.policy.workspace.mode = WorkspaceMode::kNone;
  host.facts.workspace.reset();
  check_access(host, {{"/work/x", "absent"}});
}

TEST_CASE("each kind of grant gives its own access") {
  Host host;
  host.read("/data/in");
  host.write("/data/out");
  host.read("/data/models", "/models");
  host.grant(GrantKind::kDevice, file("/dev/kvm"));
  host.grant(GrantKind::kSocket, file("/data/one.sock"));
  host.grant(GrantKind::kSocket, folder("/data/sockets"));
  check_access(host, {{"/data/in/x", "read /data/in/x"},
                      {"/data/out/x", "write /data/out/x"},
                      {"/models/x", "read /data/models/x"},
                      {"/data/models/x", "absent"},
                      {"/dev/kvm", "device /dev/kvm"},
                      {"/data/one.sock", "read /data/one.sock"},
                      {"/data/sockets/x", "write /data/sockets/x"},
                      {"/data/x", "absent"}});
}

TEST_CASE("the deepest grant decides, and writing wins at the same path") {
  Host host;
  host.write("/data/a/b");
  host.read("/data/a");
  host.write("/data");
  host.write("/both");
  host.read("/both");
  check_access(host, {{"/data/x", "write /data/x"},
                      {"/data/a/x", "read /data/a/x"},
                      {"/data/a/b/x", "write /data/a/b/x"},
                      {"/both", "write /both"}});
}

TEST_CASE("a grant of the root folder leaves out the host's devices and kernel controls") {
  Host host;
  host.read("/");
  check_access(host, {{"/srv/x", "read /srv/x"},
                      {"/dev/sda", "hidden"},
                      {"/sys/firmware", "hidden"},
                      {"/dev/null", "device /dev/null"},
                      {"/proc/1", "proc"},
                      {"/tmp/x", "private"}});
}

TEST_CASE("a grant above the home folder shows it, but not its credentials") {
  Host host;
  host.read("/home");
  host.facts.credentials = {folder("/home/user/.ssh")};
  check_access(
      host, {{"/home/user/notes", "read /home/user/notes"}, {"/home/user/.ssh/id_rsa", "hidden"}});
}

TEST_CASE("a credential is shown only by a grant that names it") {
  Host host;
  host.facts.credentials = {folder("/home/user/.ssh"), folder("/home/user/.aws")};
  host.read("/home/user");
  host.read("/home/user/.aws");
  check_access(host,
               {{"/home/user/.ssh/x", "hidden"}, {"/home/user/.aws/x", "read /home/user/.aws/x"}});
}

TEST_CASE("a grant inside a credential folder shows only itself") {
  Host host;
  host.facts.credentials = {folder("/home/user/.ssh")};
  host.read("/home/user");
  host.grant(GrantKind::kRead, file("/home/user/.ssh/known_hosts"));
  check_access(host, {{"/home/user/.ssh/known_hosts", "read /home/user/.ssh/known_hosts"},
                      {"/home/user/.ssh/id_rsa", "hidden"}});
}

TEST_CASE("a hidden path is hidden at every place where it would show") {
  Host host;
  host.read("/data");
  host.write("/data", "/mnt");
  host.read("/data/keys/one", "/one");
  host.hide("/data/keys");
  check_access(host, {{"/data/keys/one", "hidden"},
                      {"/mnt/keys/one", "hidden"},
                      {"/one", "absent"},
                      {"/mnt/keys2", "write /data/keys2"}});
}

TEST_CASE("a hidden workspace is refused") {
  Host host;
  host.hide("/work/inside");
  CHECK_NOTHROW(host.plan());
  host.hide("/work");
  CHECK_REFUSED(host.plan(), "is hidden");
}

TEST_CASE("a socket or a FIFO that was found in a grant is hidden") {
  Host host;
  host.facts.special.endpoints = {file("/work/agent.sock")};
  check_access(host, {{"/work/agent.sock", "hidden"}});
}

TEST_CASE("--tmpfs makes a part of a grant private") {
  Host host;
  host.facts.tmpfs = {folder("/work/build")};
  check_access(host, {{"/work/build/x", "private"}, {"/work/x", "write /work/x"}});
}

TEST_CASE("a kept home takes the place of the private one") {
  Host host;
  host.facts.state = folder("/states/one");
  check_access(host, {{"/home/user/x", "write /states/one/x"}, {"/states/one", "absent"}});
}

TEST_CASE("the host's symlinks to a grant are recreated") {
  Host host;
  HostPath data = folder("/mnt/disk/data");
  data.links = {{"/data", "mnt/disk/data"}};
  host.grant(GrantKind::kRead, data);
  CHECK(rule_for<Symlink>(host, "/data").to == "mnt/disk/data");
}

TEST_CASE("toolchains are read-only, their caches take writes, and credentials stay out") {
  Host host;
  host.facts.toolchains.read = {folder("/home/user/.rustup"), folder("/home/user/.ssh/bin")};
  host.facts.toolchains.caches = {folder("/home/user/.npm"), folder("/work/cache")};
  host.facts.credentials = {folder("/home/user/.ssh")};
  check_access(host, {{"/home/user/.rustup/x", "read /home/user/.rustup/x"},
                      {"/home/user/.npm/x", "overlay /home/user/.npm/x"},
                      {"/work/cache/x", "write /work/cache/x"},
                      {"/home/user/.ssh/bin", "private"}});
  CHECK(rule_for<CopyOnWrite>(host, "/home/user/.npm").base == "/home/user");
}

TEST_CASE("rebuilt settings replace the host's, unless those are hidden") {
  Host host;
  host.facts.settings.covers = {{file("/work/.npmrc"), "clean"}, {file("/work/a/.npmrc"), "clean"}};
  host.facts.credentials = {file("/work/.npmrc")};
  host.hide("/work/a");
  check_access(host, {{"/work/.npmrc", "generate"}, {"/work/a/.npmrc", "hidden"}});
}

TEST_CASE("a copy of settings is written into a private home, but never into a kept one") {
  Host host;
  host.facts.settings.copies["/home/user/.gitconfig"] = {"text", 0600};
  CHECK(rule_for<Generate>(host, "/home/user/.gitconfig").mode == 0600);
  host.facts.state = folder("/states/one");
  CHECK(rule_for<Generate>(host, "/home/user/.gitconfig").content == "text");
  CHECK(rule_for<Generate>(host, "/home/user/.gitconfig").mode == 0);
}

TEST_CASE("the folders above a hidden path are pinned where they are writable") {
  Host host;
  host.read("/data");
  host.hide("/data/a/secret");
  host.hide("/work/a/b/secret");
  CHECK(pins_of(host, "/work") == "/work/a/b /work/a");
  CHECK(pins_of(host, "/data") == "");
}

TEST_CASE("a symlink that leads to a hidden path is pinned") {
  Host host;
  host.hide("/work/real");
  host.facts.hidden[0].links = {{"/work/link", "real"}};
  CHECK(pins_of(host, "/work") == "/work/link");
}

TEST_CASE("with --nested each pinned folder has a rule of its own") {
  Host host;
  host.hide("/work/a/secret");
  host.policy.syscalls.nested = true;
  CHECK(pins_of(host, "/work") == "");
  CHECK_FALSE(rule_for<Protect>(host, "/work/a").read_only);
  CHECK(contains(host.plan().missing, "pinned_paths"));
}

TEST_CASE("git data is read-only in a writable workspace") {
  Host host;
  host.add_repository();
  check_access(host, {{"/work/.git/objects", "read /work/.git/objects"},
                      {"/work/.gitignore", "write /work/.gitignore"}});
}

TEST_CASE("a git view is planned only for a backend that has them") {
  Host host;
  host.add_repository();
  CHECK(rule_for<GitView>(host, "/work/.git").entries.empty());
  host.kernel.has_git_views = true;
  CHECK(rule_for<GitView>(host, "/work/.git").entries.size() == 1);
  CHECK(contains(describe(host.plan()), "seal /work/.git"));
}

TEST_CASE("--git write opens git data, but not its config or hooks") {
  Host host;
  host.add_repository();
  host.policy.workspace.git = GitAccess::kWrite;
  check_access(host, {{"/work/.git/objects", "write /work/.git/objects"},
                      {"/work/.git/config", "read /work/.git/config"},
                      {"/work/.git/hooks/pre-commit", "read /work/.git/hooks/pre-commit"}});
  CHECK(pins_of(host, "/work") == "/work/.git");
}

TEST_CASE("a private git folder takes the place of the host's") {
  Host host;
  host.add_repository();
  host.policy.workspace.git = GitAccess::kWrite;
  host.facts.substitutes.folders["/work/.git"] = {"/scratch/git", kUser};
  check_access(host, {{"/work/.git/config", "write /scratch/git/config"}});
}

TEST_CASE("a git config with credentials is replaced, unless a grant names it") {
  Host host;
  host.add_repository();
  host.facts.git.cleaned["/work/.git/config"] = "clean";
  CHECK(rule_for<Generate>(host, "/work/.git/config").content == "clean");
  host.grant(GrantKind::kWrite, file("/work/.git/config"));
  check_access(host, {{"/work/.git/config", "write /work/.git/config"}});
}

TEST_CASE("the git data of a linked worktree is shown read-only") {
  Host host;
  host.facts.git.folders = {folder("/main/.git")};
  check_access(host, {{"/main/.git/HEAD", "read /main/.git/HEAD"}, {"/main/x", "absent"}});
}

TEST_CASE("a copy takes all writes to the workspace, and keeps its masks") {
  Host host;
  host.add_repository();
  host.hide("/work/secret");
  host.copy_workspace();
  check_access(host, {{"/work/x", "write /scratch/copy/x"},
                      {"/work/.git/index", "write /scratch/copy/.git/index"},
                      {"/work/secret", "hidden"},
                      {"/scratch/copy", "absent"}});
}

TEST_CASE("a grant of a part of the workspace shows that part of the copy") {
  for (const bool layered : {false, true}) {
    Host host;
    host.copy_workspace(layered);
    host.write("/work/out", "/out");
    host.read("/work/in");
    host.write("/work/real");
    host.facts.substitutes.not_copied = {"/work/real"};
    check_access(host, {{"/out/x", concat(layered ? "overlay" : "write", " /scratch/copy/out/x")},
                        {"/work/in/x", "read /scratch/copy/in/x"},
                        {"/work/real/x", "write /work/real/x"}});
  }
}

TEST_CASE("only display settings and toolchain variables pass by default") {
  Host host;
  host.facts.caller.environment = {"TERM=xterm", "LC_ALL=C",        "CC=clang", "PATH=/bin",
                                   "TOKEN=x",    "LC_SECRET=x",     "HOME=/x",  "LD_PRELOAD=x",
                                   "TMPDIR=/x",  "SSH_AUTH_SOCK=/x"};
  for (const auto& row : Table{{"TERM", "xterm"},
                               {"LC_ALL", "C"},
                               {"CC", "clang"},
                               {"PATH", "/bin"},
                               {"HOME", "/home/user"},
                               {"TMPDIR", "/tmp"},
                               {"PWD", "/work"},
                               {"USER", "user"},
                               {"TOKEN", "(unset)"},
                               {"LC_SECRET", "(unset)"},
                               {"LD_PRELOAD", "(unset)"},
                               {"SSH_AUTH_SOCK", "(unset)"}}) {
    INFO(row.first);
    CHECK(variable(host, row.first) == row.second);
  }
}

TEST_CASE("a secret wins over a set variable, and that over a passed one") {
  Host host;
  host.facts.caller.environment = {"A=passed", "B=passed", "C=passed", "HELD=secret"};
  host.policy.environment = {{"A", "B", "C", "D"}, {{"B", "set"}, {"C", "set"}}, {{"C", "HELD"}}};
  CHECK(variable(host, "A") == "passed");
  CHECK(variable(host, "B") == "set");
  CHECK(variable(host, "C") == "secret");
  CHECK(variable(host, "D") == "(unset)");
  CHECK(variable(host, "HELD") == "(unset)");
  CHECK(join(describe(host.plan()), "\n").find("secret") == kNotFound);
}

TEST_CASE("a secret with no value is refused") {
  Host host;
  host.policy.environment.secrets["KEY"] = "KEY";
  CHECK_REFUSED(host.plan(), "has no value");
  host.facts.caller.environment = {"KEY="};
  CHECK_REFUSED(host.plan(), "has no value");
  host.facts.caller.environment = {"KEY=1"};
  CHECK_NOTHROW(host.plan());
}

TEST_CASE("an image's variables replace the host's toolchain variables, but not HOME") {
  Host host;
  host.facts.caller.environment = {"CC=clang"};
  host.facts.image_environment = {{"PATH", "/opt/bin"}, {"HOME", "/root"}};
  CHECK(variable(host, "PATH") == "/opt/bin");
  CHECK(variable(host, "HOME") == "/home/user");
  CHECK(variable(host, "CC") == "(unset)");
}

TEST_CASE("git's author passes only to a command that can commit") {
  Host host;
  host.facts.caller.environment = {"GIT_AUTHOR_NAME=A"};
  CHECK(variable(host, "GIT_AUTHOR_NAME") == "(unset)");
  host.policy.workspace.git = GitAccess::kWrite;
  CHECK(variable(host, "GIT_AUTHOR_NAME") == "A");
}

TEST_CASE("who the command is, inside and outside") {
  const auto user_line = [](const Host& host) { return describe(host.plan()).at(1); };
  Host host;
  CHECK(user_line(host) == "user 1000:1000 inside, 1000:1000 outside");
  host.policy.user = Identity{5, 6};
  CHECK(user_line(host) == "user 5:6 inside, 1000:1000 outside");
  host = {};
  host.become_root(RootMethod::kShielded, {7, 8});
  CHECK(user_line(host) == "user 0:0 inside, 7:8 outside");
  host.become_root(RootMethod::kMapped);
  CHECK(user_line(host) == "user 0:0 inside, 70000:70000 outside");
  host.policy.syscalls.nested = true;
  CHECK(user_line(host) == "user 1000:1000 inside, 70000:70000 outside");
}

TEST_CASE("root's command gets the owner's rights to a grant, but not to the system") {
  Host host;
  host.become_root(RootMethod::kMapped, {7, 8});
  const Strings lines = describe(host.plan());
  CHECK(contains(lines, "write /work as 7:8"));
  CHECK(contains(lines, "read /etc"));
  CHECK(contains(lines, "filter default+no-setuid"));
}

TEST_CASE("a command that keeps uid 0 sees only what every user may read") {
  Host host;
  host.become_root(RootMethod::kShielded);
  host.kernel.exposure.proc_secrets = {file("/proc/kcore")};
  HostPath closed = folder("/usr/closed");
  closed.mode = S_IFDIR | 0700;
  host.kernel.exposure.mounts = {closed};
  check_access(
      host,
      {{"/etc/shadow", "read-public"}, {"/usr/closed/x", "hidden"}, {"/proc/kcore", "hidden"}});
  host.policy.syscalls.nested = true;
  CHECK_REFUSED(host.plan(), "--nested for root");
}

TEST_CASE("the account files are replaced only for a user that they lack") {
  Host host;
  check_access(host, {{"/etc/passwd", "read /etc/passwd"}, {"/etc/group", "read /etc/group"}});
  host.policy.user = Identity{5, 6};
  CHECK(rule_for<Generate>(host, "/etc/passwd").content.starts_with("user:x:5:6::/home/user:"));
  CHECK(rule_for<Generate>(host, "/etc/group").content.starts_with("user:x:6:\n"));
}

TEST_CASE("the name server is replaced only in a network of the sandbox's own") {
  Host host;
  CHECK(rule_for<Generate>(host, "/etc/resolv.conf").content == "nameserver 127.0.0.53\n");
  host.policy.network.mode = NetworkMode::kHost;
  CHECK_FALSE(host.plan().own_network);
  check_access(host, {{"/etc/resolv.conf", "read /etc/resolv.conf"}});
}

TEST_CASE("the command starts in the caller's folder if that is shown") {
  struct Row {
    const char* current;
    bool has_workspace;
    const char* start;
  };
  for (const Row& row : {Row{"/work/src", true, "/work/src"}, Row{"/data/x", true, "/data/x"},
                         Row{"/moved/x", true, "/work"}, Row{"/elsewhere", true, "/work"},
                         Row{"/elsewhere", false, "/home/user"}, Row{"/usr/lib", false, "/usr/lib"},
                         Row{"/", false, "/"}}) {
    Host host;
    host.read("/data");
    host.read("/moved", "/mnt");
    host.facts.start_folder = folder(row.current);
    if (!row.has_workspace) host.facts.workspace.reset();
    CHECK(host.plan().chdir == row.start);
    host.policy.chdir = "/asked";
    CHECK(host.plan().chdir == "/asked");
  }
}

TEST_CASE("an older Landlock's gaps are listed as missing") {
  Host host;
  host.policy.network.mode = NetworkMode::kHost;
  for (const auto& [abi, missing] :
       std::map<int, std::string>{{5, "host_sockets_in_grants host_abstract_sockets"},
                                  {6, "host_sockets_in_grants"},
                                  {9, ""}}) {
    host.kernel.landlock_abi = abi;
    const std::string expected = missing;
    CHECK(join(host.plan().missing, " ") == expected);
  }
}

TEST_CASE("programs can read their CPU and memory limits") {
  Host host;
  host.kernel.limits = {.cpus = {0, 1, 2, 5, 7, 8}, .memory = 2048};
  CHECK(rule_for<Generate>(host, "/sys/devices/system/cpu/online").content == "0-2,5,7-8\n");
  CHECK(rule_for<Generate>(host, "/proc/meminfo").content.starts_with("MemTotal: 2 kB\n"));
}

TEST_CASE("a rule is a guard only where the host can replace its path and it matters") {
  Host host;
  host.add_repository();
  host.hide("/work/secret");
  host.write("/work/same");
  const GuardList list(host.plan(), host.facts);
  Strings targets;
  for (const Guard& guard : list.guards()) targets.push_back(guard.place.target);
  CHECK(join(targets, " ") == "/work/.git /work/secret");
}

TEST_CASE("a hidden path is never shown, whatever the grants") {
  CHECK(rc::check([] {
    const Host host = any_host(true);
    const Plan plan = host.plan();
    for (const auto& path : all_paths()) {
      const std::string access = access_at(plan, path);
      RC_ASSERT(!is_within(access.substr(access.find(' ') + 1), host.facts.hidden[0].real));
    }
  }));
}

TEST_CASE("a path that is not hidden has the access of its deepest grant") {
  CHECK(rc::check([] {
    const Host host = any_host(false);
    const Plan plan = host.plan();
    for (const auto& path : all_paths()) {
      if (is_within(path, host.facts.hidden[0].real)) continue;
      std::pair<size_t, bool> deepest;  // the length of its path, and whether it is writable
      for (const auto& [kind, source, at] : host.facts.grants) {
        if (!is_within(path, source.real)) continue;
        deepest = std::max(deepest, {source.real.size(), kind == GrantKind::kWrite});
      }
      const std::string granted = (deepest.second ? "write " : "read ") + path;
      RC_ASSERT(access_at(plan, path) == (deepest.first == 0 ? "absent" : granted));
    }
  }));
}

TEST_CASE("the order of the grants makes no difference") {
  CHECK(rc::check([] {
    Host host = any_host(false);
    const Strings lines = describe(host.plan());
    auto& grants = host.facts.grants;
    std::reverse(grants.begin(), grants.end());
    std::swap(grants[0], grants[*rc::gen::inRange<size_t>(0, grants.size())]);
    RC_ASSERT(describe(host.plan()) == lines);
  }));
}

TEST_CASE("no rule covers the target of an earlier one") {
  CHECK(rc::check([] {
    Strings earlier;
    for (const Rule& rule : any_host(true).plan().rules) {
      if (is_one_of<Pin, Seal>(rule.action)) continue;
      for (const auto& target : earlier) RC_ASSERT(!is_within(target, rule.target));
      earlier.push_back(rule.target);
    }
  }));
}

TEST_CASE("no folder above a hidden path can be renamed") {
  int writable = 0;
  CHECK(rc::check([&] {
    Host host = any_host(false);
    host.write("/data");
    const std::string hidden = host.facts.hidden[0].real + "/secret";
    host.facts.hidden = {folder(hidden)};
    const Plan plan = host.plan();
    std::set<std::string> fixed;
    for (const Rule& rule : plan.rules) {
      fixed.insert(rule.target);
      if (const auto* pin = std::get_if<Pin>(&rule.action)) {
        fixed.insert(pin->folders.begin(), pin->folders.end());
      }
    }
    for (std::string path = hidden; path != "/data"; path = std::string(parent_path(path))) {
      if (!access_at(plan, std::string(parent_path(path))).starts_with("write ")) continue;
      ++writable;
      RC_ASSERT(fixed.contains(path));
    }
  }));
  CHECK(writable > 100);
}

TEST_CASE("no grant changes the frame") {
  CHECK(rc::check([] {
    const Host plain;
    RC_ASSERT(has_same_frame(any_host(true).plan(), plan_frame(plain.policy, plain.facts, {})));
  }));
  Host other;
  other.policy.network.mode = NetworkMode::kHost;
  CHECK_FALSE(has_same_frame(other.plan(), Host().plan()));
}

}  // namespace
}  // namespace cordon::made_up
