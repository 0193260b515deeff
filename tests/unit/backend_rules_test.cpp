// How the backends other than the native one read a plan's rules. Nothing is run or created.

#include "backend/container/mounts.hpp"
#include "backend/landlock/plan.hpp"
#include "backend/seatbelt/profile.hpp"
#include "backend/seatbelt/rules.hpp"
#include "made_up_host.hpp"

namespace cordon::made_up {
namespace {

// A backend that forgets a kind of rule, or that accepts any kind, does not compile.
template <typename Kind>
struct Ignores {
  void apply(const std::string&, const Kind&) {}
};
template <typename... Kinds>
struct IgnoresEach : Ignores<Kinds>... {
  using Ignores<Kinds>::apply...;
};
template <typename... More>
using IgnoresAllButHide =
    IgnoresEach<Show, ShowPublic, CopyOnWrite, Private, OwnProcesses, OwnTerminals, Symlink,
                Generate, Protect, GitView, Pin, Seal, ImageLayers, More...>;
struct IgnoresAnything {
  template <typename Kind>
  void apply(const std::string&, const Kind&) {}
};
static_assert(RuleReader<IgnoresAllButHide<Hide>>);
static_assert(!RuleReader<IgnoresAllButHide<>>);
static_assert(!RuleReader<IgnoresAnything>);

const std::string kScratch = "/runs/one";

LandlockPlan landlock(const Host& host, int abi = 6, const std::vector<Rule>& more = {}) {
  Plan plan = host.plan();
  plan.rules.insert(plan.rules.end(), more.begin(), more.end());
  return translate_for_landlock(std::move(plan), {host.policy, host.facts, {}}, abi, kScratch);
}

bool allows(const LandlockPlan& planned, Right right, std::string_view path) {
  return std::ranges::any_of(planned.rules.paths, [&](const PathRule& rule) {
    return rule.right == right && rule.path == path;
  });
}

Profile seatbelt(const Host& host, const std::vector<Rule>& more = {}) {
  struct AddRules : Extension {
    std::vector<Rule> rules;
    void amend(Plan& plan) override {
      plan.rules.insert(plan.rules.end(), rules.begin(), rules.end());
    }
  } extension;
  extension.rules = more;
  const RunOptions options{.extensions = {&extension}};
  const Job job{host.policy, host.facts, options};
  refuse_the_unenforceable(job);
  return make_profile(job, {kScratch, "one.run"});
}

// "allow" or "deny", from the last rule that names both the operation and exactly this path.
std::string answer(const Strings& rules, std::string_view operation, std::string_view path) {
  std::string last = "none";
  for (const auto& rule : rules) {
    if (rule.find(operation) != kNotFound && rule.ends_with(concat(" \"", path, "\"))"))) {
      last = rule.substr(1, rule.find(' ') - 1);
    }
  }
  return last;
}

ContainerMounts container(std::vector<Rule> rules) {
  return {Plan{.outside = kUser, .rules = std::move(rules)}, "/staging"};
}

// One line for each argument, without the options that all have.
std::string mounts_of(const ContainerMounts& mounts) {
  Strings lines = mounts.arguments();
  for (auto& line : lines) {
    std::erase(line, '"');
    if (line.starts_with("--mount=type=bind,")) line.erase(0, line.find(',') + 1);
  }
  return join(lines, "\n");
}

TEST_CASE("every other backend refuses a rule that only the native one enforces") {
  for (const Action& action : {Action(GitView{"/data"}), Action(ImageLayers{}),
                               Action(CopyOnWrite{.source = "/data", .required = true})}) {
    const std::vector<Rule> rules{{"/data", action}};
    CHECK_REFUSED(landlock({}, 6, rules), "cannot enforce the rule for '/data'");
    CHECK_REFUSED(seatbelt({}, rules), "cannot enforce the rule for '/data'");
    CHECK_REFUSED(container(rules), "cannot enforce the rule for '/data'");
  }
  const std::vector<Rule> only_public{{"/data", ShowPublic{"/data"}}};
  CHECK_REFUSED(seatbelt({}, only_public), "cannot enforce");
  CHECK_REFUSED(container(only_public), "cannot enforce");
  const std::vector<Rule> plain{{"/data", CopyOnWrite{"/data"}}};
  CHECK_NOTHROW(landlock({}, 6, plain));
  CHECK_NOTHROW(seatbelt({}, plain));
  CHECK_NOTHROW(container(plain));
}

TEST_CASE("without mounts, a grant is refused at any path but its own") {
  Host host;
  host.read("/data", "/mnt");
  CHECK_REFUSED(landlock(host), "cannot show '/data' at '/mnt'");
  CHECK_REFUSED(seatbelt(host), "cannot show '/data' at '/mnt'");
}

TEST_CASE("without mounts, the variables lead to the run's own home and temporary folder") {
  Host host;
  host.policy.environment.set["TMPDIR"] = "/chosen";
  for (const Plan& plan : {landlock({}).plan, seatbelt({}).plan}) {
    CHECK(plan.environment.at("HOME") == "/runs/one/home");
    CHECK(plan.environment.at("TMPDIR") == "/runs/one/tmp");
  }
  CHECK(landlock(host).plan.environment.at("TMPDIR") == "/chosen");
}

TEST_CASE("without mounts, paths in the workspace are rewritten to its copy, but not in a secret") {
  Host host;
  host.copy_workspace();
  host.facts.start_folder = folder("/work/src");
  host.facts.caller.environment = {"PATH=/work/venv/bin:/workshop:/bin", "KEY=/work/x"};
  host.policy.environment.secrets["KEY"] = "KEY";
  for (const Plan& plan : {landlock(host).plan, seatbelt(host).plan}) {
    CHECK(plan.chdir == "/scratch/copy/src");
    CHECK(plan.environment.at("PATH") == "/scratch/copy/venv/bin:/workshop:/bin");
    CHECK(plan.environment.at("KEY") == "/work/x");
  }
}

TEST_CASE("without mounts, a build cache starts empty and downloads are read-only") {
  Host host;
  host.facts.toolchains.caches = {folder("/home/user/.cache/go-build"),
                                  folder("/home/user/go/mod")};
  CHECK(allows(landlock(host), Right::kRead, "/home/user/go/mod"));
  CHECK_FALSE(allows(landlock(host), Right::kRead, "/home/user/.cache/go-build"));
  CHECK(answer(seatbelt(host).rules, "file-write*", "/home/user/go/mod") == "deny");
  CHECK(answer(seatbelt(host).rules, "file-read*", "/home/user/.cache/go-build") == "none");
}

TEST_CASE("landlock lets the command write only to the workspace and the run's folder") {
  const LandlockPlan planned = landlock({});
  Strings writable;
  for (const auto& [right, path] : planned.rules.paths) {
    if (right == Right::kWrite) writable.push_back(path);
  }
  CHECK(join(writable, " ") == "/work /runs/one");
  CHECK(allows(planned, Right::kRead, "/usr"));
  CHECK(allows(planned, Right::kDevice, "/dev/null"));
  for (const char* path : {"/home/user", "/tmp", "/run", "/dev/pts"}) {
    CHECK(planned.rules.holes.contains(path));
  }
}

TEST_CASE("landlock hides a path in a read-only grant") {
  Host host;
  host.read("/data");
  host.hide("/data/keys");
  CHECK(landlock(host).rules.holes.contains("/data/keys"));
  CHECK(join(landlock(host).masks, " ") == "/data/keys");
}

TEST_CASE("landlock refuses whatever would take rights away inside a writable folder") {
  const std::vector<std::pair<void (*)(Host&), const char*>> rows{
      {[](Host& host) { host.hide("/work/keys"); }, "hide '/work/keys' inside the writable"},
      {[](Host& host) { host.read("/work/docs"); }, "keep '/work/docs' read-only"},
      {[](Host& host) { host.facts.env_files = host.facts.hidden = {file("/work/.env")}; },
       "may hold credentials"},
      {[](Host& host) { host.facts.git.cleaned["/work/.git/config"] = ""; }, "the credentials in"},
      {[](Host& host) { host.grant(GrantKind::kDevice, folder("/data")); }, "ordinary files"},
  };
  for (const auto& row : rows) {
    Host host;
    row.first(host);
    CHECK_REFUSED(landlock(host), row.second);
  }
}

TEST_CASE("landlock allows a copy in place of the workspace") {
  Host host;
  host.copy_workspace();
  host.hide("/work/keys");
  const LandlockPlan planned = landlock(host);
  CHECK(allows(planned, Right::kWrite, "/scratch/copy"));
  CHECK_FALSE(allows(planned, Right::kWrite, "/work"));
  CHECK(planned.rules.holes.contains("/work"));
  host.read("/work/docs");
  CHECK_REFUSED(landlock(host), "read-only in a copy");
}

TEST_CASE("each backend without mounts refuses the options that it cannot enforce") {
  struct Row {
    void (*set)(Policy&);
    const char* option;
    bool by_landlock, by_seatbelt;
  };
  const std::vector<Row> rows{
      {[](Policy& policy) { policy.filesystem.tmpfs = {"/x"}; }, "--tmpfs", true, true},
      {[](Policy& policy) { policy.limits.shm = 1024; }, "--shm-size", true, true},
      {[](Policy& policy) { policy.limits.disk = 1024; }, "--disk", true, true},
      {[](Policy& policy) {
         policy.user = Identity{5, 5};
       },
       "--user", true, true},
      {[](Policy& policy) { policy.user = kUser; }, "--user", false, false},
      {[](Policy& policy) { policy.filesystem.sockets = {"/x"}; }, "--socket", true, false},
      {[](Policy& policy) { policy.syscalls.allow = {"@32bit"}; }, "@32bit", true, false},
      {[](Policy& policy) { policy.syscalls.deny = {"flock"}; }, "--deny-syscall", false, true},
      {[](Policy& policy) { policy.limits.memory = 1024; }, "--memory", false, true},
      {[](Policy& policy) { policy.limits.timeout = 1000; }, "--timeout", false, false},
  };
  for (const Row& row : rows) {
    INFO(std::string(row.option));
    Host host;
    row.set(host.policy);
    const std::string by_landlock = refusal_of([&] { landlock(host); });
    const std::string by_seatbelt = refusal_of([&] { seatbelt(host); });
    CHECK((row.by_landlock ? by_landlock.find(row.option) != kNotFound : by_landlock.empty()));
    CHECK((row.by_seatbelt ? by_seatbelt.find(row.option) != kNotFound : by_seatbelt.empty()));
  }
}

TEST_CASE("landlock lists what it lacks, by version") {
  const auto lacks = [](int abi, const char* name) {
    return contains(landlock({}, abi).plan.missing, name);
  };
  CHECK(lacks(9, "git_read_only"));
  CHECK(lacks(9, "pinned_paths"));
  CHECK(lacks(1, "rename_across_folders"));
  CHECK_FALSE(lacks(2, "rename_across_folders"));
  CHECK(lacks(8, "unix_sockets"));
  CHECK_FALSE(lacks(9, "unix_sockets"));
}

TEST_CASE("landlock refuses the host's IPC objects unless the policy allows them") {
  Host host;
  CHECK(contains(landlock(host).rules.refused_calls, "shmget"));
  host.policy.syscalls.allow = {"@ipc"};
  CHECK(landlock(host).rules.refused_calls.empty());
}

TEST_CASE("a profile allows the workspace, and denies git data and hidden paths in it") {
  Host host;
  host.add_repository();
  host.hide("/work/a/keys");
  const Profile profile = seatbelt(host);
  CHECK(profile.rules.at(1) == "(deny default)");
  CHECK(answer(profile.rules, "file-write*", "/work") == "allow");
  CHECK(answer(profile.rules, "file-write*", "/usr") == "deny");
  CHECK(answer(profile.rules, "file-write*", "/work/.git") == "deny");
  CHECK(answer(profile.rules, "file-read*", "/work/a/keys") == "deny");
  CHECK(answer(profile.rules, "file-write-unlink", "/work/a") == "deny");
  CHECK(answer(profile.rules, "file-read*", "/runs") == "deny");
  CHECK(answer(profile.rules, "file-read*", "/dev/tty") == "none");
  CHECK(join(profile.masks, " ") == "/work/a/keys");
}

TEST_CASE("a profile keeps a part of a copy read-only") {
  Host host;
  host.copy_workspace();
  host.read("/work/docs");
  const Strings rules = seatbelt(host).rules;
  CHECK(answer(rules, "file-write*", "/scratch/copy") == "allow");
  CHECK(answer(rules, "file-write*", "/scratch/copy/docs") == "deny");
  CHECK(answer(rules, "file-read*", "/work") == "deny");
}

TEST_CASE("a profile has the network only with --net host") {
  Host host;
  const char* outbound = R"((allow network-outbound (remote ip "*:*")))";
  CHECK_FALSE(contains(seatbelt(host).rules, outbound));
  host.policy.network.mode = NetworkMode::kHost;
  CHECK(contains(seatbelt(host).rules, outbound));
}

TEST_CASE("a path cannot break out of its string in a profile") {
  Host host;
  host.read(R"(/a"\b)");
  CHECK(answer(seatbelt(host).rules, "file-read*", R"(/a\"\\b)") == "allow");
  host.read("/a\nb");
  CHECK_REFUSED(seatbelt(host), "control character");
}

TEST_CASE("a profile pins the writable folders above a rule, and no others") {
  PathRules paths;
  paths.set("/a", PathRules::kRead);
  paths.set("/a/b/c", PathRules::kWrite);
  paths.set("/a/b/c/d/e", PathRules::kHidden);
  const Strings rules = std::move(paths).render();
  Strings pinned;
  for (const char* path : {"/", "/a", "/a/b", "/a/b/c", "/a/b/c/d", "/a/b/c/d/e"}) {
    if (answer(rules, "file-write-unlink", path) == "deny") pinned.emplace_back(path);
  }
  CHECK(join(pinned, " ") == "/a/b/c /a/b/c/d");
}

TEST_CASE("a container gets a mount for each rule") {
  const std::vector<std::pair<Rule, std::string>> rows{
      {{"/in", Show{"/data"}}, "source=/data,target=/in,readonly"},
      {{"/out", Show{"/data", Access::kWrite}}, "source=/data,target=/out"},
      {{"/cache", CopyOnWrite{"/cache"}}, "source=/cache,target=/cache,readonly"},
      {{"/tmp", Private{}}, "source=/staging/0,target=/tmp"},
      {{"/etc/hosts", Generate{"x"}}, "source=/staging/0,target=/etc/hosts,readonly"},
      {{"/dev/kvm", Show{"/dev/kvm", Access::kDevice}}, "--device=/dev/kvm"},
      // The engine provides these.
      {{"/dev/null", Show{"/dev/null", Access::kDevice}}, ""},
      {{"/dev/shm", Private{}}, ""},
      {{"/proc", OwnProcesses{}}, ""},
  };
  for (const auto& row : rows) CHECK(mounts_of(container({row.first})) == row.second);
}

TEST_CASE("a container hides, protects and pins only what exists") {
  const Rule grant{"/w", Show{"/usr", Access::kWrite}};
  const ContainerMounts mounts = container({grant,
                                            {"/w", Pin{{"/w/share"}}},
                                            {"/w/bin", Hide{}},
                                            {"/w/lib", Protect{}},
                                            {"/w/no such file", Hide{}}});
  CHECK(mounts_of(mounts).c_str() == doctest::Contains("source=/staging/0,target=/w/bin,readonly"));
  CHECK(mounts_of(mounts).c_str() == doctest::Contains("source=/usr/lib,target=/w/lib,readonly"));
  CHECK(mounts_of(mounts).ends_with("source=/usr/share,target=/w/share"));
  CHECK(join(mounts.masks(), " ") == "/w/bin");
}

TEST_CASE("a container's sealed folder is read-only, and counts as a mask") {
  const ContainerMounts mounts =
      container({{"/keys", Private{}}, {"/keys", Seal{}}, {"/", Seal{}}});
  CHECK(mounts_of(mounts) == "source=/staging/0,target=/keys,readonly");
  CHECK(join(mounts.masks(), " ") == "/keys");
}

TEST_CASE("a container refuses a path that an engine would misread") {
  const auto arguments = [](const char* path, Access access = Access::kRead) {
    return container({{path, Show{path, access}}}).arguments().at(0);
  };
  CHECK(arguments("/a,\"b").ends_with(R"("target=/a,""b",readonly)"));
  CHECK_REFUSED(arguments("/a\r\nb"), "cannot take the path");
  CHECK_REFUSED(arguments("/a\xff"), "cannot take the path");
  CHECK_REFUSED(arguments("/dev/a:b", Access::kDevice), "cannot take the device");
  CHECK_REFUSED(arguments("/"), "would cover the image");
  CHECK_REFUSED(arguments("/dev"), "would cover the container's own");
}

TEST_CASE("a container's mount follows the image's symlink, unless that leads somewhere taken") {
  const auto with_symlink = [](const char* from, const char* to) {
    ContainerMounts mounts =
        container({{"/data", Show{"/d"}}, {"/work", Show{"/w", Access::kWrite}}});
    ResolvedPaths resolved;
    for (const auto& path : mounts.paths_in_image()) resolved[path] = {path == from ? to : path};
    mounts.follow_symlinks(resolved);
    return mounts_of(mounts);
  };
  CHECK(with_symlink("/data", "/srv").starts_with("source=/d,target=/srv,readonly\n"));
  CHECK_NOTHROW(with_symlink("/etc/hosts", "/srv/hosts"));
  for (const char* to : {"/work/x", "/work", "/proc/x", "/"}) {
    CHECK_REFUSED(with_symlink("/data", to), "leads to");
    CHECK_REFUSED(with_symlink("/etc/hosts", to), "leads to");
  }
}

}  // namespace
}  // namespace cordon::made_up
