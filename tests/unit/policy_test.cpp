#include <rapidcheck.h>

#include "made_up_host.hpp"
#include "policy/ceiling.hpp"
#include "policy/options.hpp"
#include "policy/read.hpp"
#include "policy/values.hpp"
#include "policy/write.hpp"

namespace cordon::made_up {
namespace {

using Pairs = std::vector<std::pair<const char*, const char*>>;

Policy from_json(std::string_view text) { return read_policy(JsonInput::parse(text, "test")); }

// Takes options as they would be typed in the folder /here.
Policy from_options(std::string_view line) {
  const auto views = split(line, ' ');
  Arguments arguments(Strings(views.begin(), views.end()));
  Policy policy;
  while (arguments.next_option()) {
    if (!take_policy_option(arguments, policy, "/here")) arguments.refuse_option();
  }
  return policy;
}

// Each option of a policy, and the same as a file has it.
const Pairs kOptions{
    {"--read in", R"({"filesystem": {"read": ["/here/in"]}})"},
    {"--write=../out/", R"({"filesystem": {"write": ["/out"]}})"},
    {"--read-at /a /b", R"({"filesystem": {"read": [{"path": "/a", "at": "/b"}]}})"},
    {"--write-at /a /b", R"({"filesystem": {"write": [{"path": "/a", "at": "/b"}]}})"},
    {"--hide ~/.keys", R"({"filesystem": {"hide": ["~/.keys"]}})"},
    {"--protect /a", R"({"filesystem": {"protect": ["/a"]}})"},
    {"--tmpfs /a", R"({"filesystem": {"tmpfs": ["/a"]}})"},
    {"--socket /a", R"({"filesystem": {"sockets": ["/a"]}})"},
    {"--device /dev/kvm", R"({"filesystem": {"devices": ["/dev/kvm"]}})"},
    {"--workspace .", R"({"workspace": {"path": "/here"}})"},
    {"--workspace-mode copy", R"({"workspace": {"mode": "copy"}})"},
    {"--workspace-mode READ", R"({"workspace": {"mode": "read"}})"},
    {"--git write", R"({"workspace": {"git": "write"}})"},
    {"--chdir sub", R"({"chdir": "/here/sub"})"},
    {"--state agent", R"({"state": "agent"})"},
    {"--user 5", R"({"user": "5:5"})"},
    {"--env A", R"({"environment": {"pass": ["A"]}})"},
    {"--env A=b=c", R"({"environment": {"set": {"A": "b=c"}}})"},
    {"--secret KEY=HELD", R"({"environment": {"secrets": ["KEY=HELD"]}})"},
    {"--net host", R"({"network": {"mode": "host"}})"},
    {"--allow Example.TEST.", R"({"network": {"allow": ["example.test"]}})"},
    {"--allow-private localhost:81", R"({"network": {"allow_private": ["localhost:81"]}})"},
    {"--publish 8080:8080", R"({"network": {"publish": [8080]}})"},
    {"--proxy http://proxy.test:1", R"({"network": {"proxy": "http://proxy.test:1"}})"},
    {"--memory 1G", R"({"limits": {"memory": 1073741824}})"},
    {"--memory none", R"({"limits": {"memory": "unlimited"}})"},
    {"--cpus 1.5", R"({"limits": {"cpus": 1.5}})"},
    {"--pids 64", R"({"limits": {"pids": 64}})"},
    {"--timeout 1m30s", R"({"limits": {"timeout": 90}})"},
    {"--cpu-time 500ms", R"({"limits": {"cpu_time": "500ms"}})"},
    {"--max-output 1K", R"({"limits": {"output": 1024}})"},
    {"--shm-size 1M", R"({"limits": {"shm": "1024K"}})"},
    {"--disk 2G", R"({"limits": {"disk": "2GiB"}})"},
    {"--rlimit RLIMIT_NOFILE=64", R"({"limits": {"rlimits": {"nofile": 64}}})"},
    {"--allow-syscall bpf", R"({"syscalls": {"allow": ["bpf"]}})"},
    {"--deny-syscall flock", R"({"syscalls": {"deny": ["flock"]}})"},
    {"--nested", R"({"syscalls": {"nested": true}})"},
    {"--backend sandbox-exec", R"({"backend": "sandbox-exec"})"},
    {"--engine-socket /a", R"({"engine_socket": "/a"})"},
    {"--image name", R"({"image": "name"})"},
    {"--policy strict", R"({"extends": "strict"})"},
};

std::string any_options() {
  std::string line;
  for (int count = *rc::gen::inRange(0, 12); count > 0; --count) {
    line += concat(" ", (*rc::gen::resize(100, rc::gen::elementOf(kOptions))).first);
  }
  return line;
}

Policy merged(Policy policy, const Policy& later) {
  merge(policy, later);
  return policy;
}

std::string ceiling_refusal(const char* ceiling_options, const char* request_options) {
  const std::vector<Ceiling> ceilings{{"site", from_options(ceiling_options)}};
  const Policy policy = under_ceilings(from_options(request_options), ceilings);
  return refusal_of([&] { check_ceiling(policy, ceilings[0], {"/data/keys"}); });
}

TEST_CASE("each option means the same as its field in a file") {
  for (const auto& row : kOptions) {
    INFO(std::string(row.first));
    CHECK(policy_text(from_options(row.first)) == policy_text(from_json(row.second)));
    CHECK(policy_text(from_options(row.first)) != policy_text({}));
  }
}

TEST_CASE("a bad option is refused by name") {
  for (const auto& row : Pairs{{"--raed /a", "unknown option '--raed'"},
                               {"--read", "--read needs a value"},
                               {"--read -- true", "--read needs a value"},
                               {"--read=", "--read: the path is empty"},
                               {"--nested=yes", "--nested takes no value"},
                               {"--net bridge", "--net: 'bridge' is not a choice"},
                               {"--user root", "--user: 'root' is not UID"},
                               {"--user 4294967295", "is not UID"},
                               {"--state ../x", "is not a state name"},
                               {"--env =x", "is not a variable name"},
                               {"--memory 0", "too small"},
                               {"--cpus 0.001", "too small"},
                               {"--pids 1.5", "not a whole number"},
                               {"--rlimit nofile", "is not NAME=VALUE"},
                               {"--allow 10.0.0.1", "is not a public address"}}) {
    CHECK_REFUSED(from_options(row.first), row.second);
  }
}

TEST_CASE("a secret's value that is given by mistake is not repeated") {
  const std::string cause = refusal_of([] { from_options("--secret KEY=sk-canary"); });
  CHECK(cause.find("KEY=") != kNotFound);
  CHECK(cause.find("canary") == kNotFound);
}

TEST_CASE("a bad policy file is refused at the place of the mistake") {
  for (const auto& row : Pairs{{R"({"filesytem": {}})", "filesytem"},
                               {R"({"filesystem": {"raed": []}})", "raed"},
                               {R"({"filesystem": {"read": "/a"}})", "filesystem.read"},
                               {R"({"filesystem": {"read": [{"at": "/a"}]}})", "path"},
                               {R"({"limits": {"memory": "lots"}})", "limits.memory"},
                               {R"({"limits": {"rlimits": {"as": 1, "AS": 2}}})", "repeated"},
                               {R"({"syscalls": {"nested": "yes"}})", "syscalls.nested"},
                               {R"({"chdir": "/a\u0000b"})", "NUL"},
                               {R"({"state": "a", "state": "b"})", "state"},
                               {R"({"version": 2})", "version 1 only"}}) {
    CHECK_REFUSED(from_json(row.first), row.second);
  }
}

TEST_CASE("a policy file may have comments, nulls and a byte-order mark") {
  for (const char* text : {"{}", "// why\n{/* why */}", R"({"chdir": null})", "\xEF\xBB\xBF{}",
                           R"({"$schema": "x", "version": 1})"}) {
    CHECK(policy_text(from_json(text)) == policy_text({}));
  }
}

TEST_CASE("a policy reads back as it was written") {
  CHECK(rc::check([] {
    const Policy policy = from_options(any_options());
    RC_ASSERT(bool{from_json(policy_text(policy)) == policy});
  }));
}

TEST_CASE("a limit reads back as it was written") {
  CHECK(rc::check([] {
    const auto unit = (*rc::gen::elementOf(kLimitFields)).unit;
    const uint64_t value = *rc::gen::inRange<uint64_t>(10, 100'000) << *rc::gen::inRange(0, 21);
    RC_ASSERT(parse_limit(unit, format_limit(unit, value)) == value);
  }));
}

TEST_CASE("policies that differ have different digests") {
  CHECK(rc::check([] {
    const Policy one = from_options(any_options()), other = from_options(any_options());
    RC_ASSERT((policy_digest(one) == policy_digest(other)) == (one == other));
  }));
}

TEST_CASE("in a merge, lists add up and the later single value wins") {
  const auto merge_of = [](const char* first, const char* later) {
    return policy_text(merged(from_options(first), from_options(later)));
  };
  const auto text_of = [](const char* line) { return policy_text(from_options(line)); };
  CHECK(merge_of("--hide /a", "--hide /b") == text_of("--hide /a --hide /b"));
  CHECK(merge_of("--memory 1G --pids 9", "--memory none") == text_of("--memory none --pids 9"));
  CHECK(merge_of("--net host", "--net none") == text_of("--net none"));
  CHECK(merge_of("--env A=1", "--env A") == text_of("--env A"));
}

TEST_CASE("merging two policies is the same as giving their options in turn") {
  CHECK(rc::check([] {
    const std::string first = any_options(), later = any_options();
    RC_ASSERT(policy_text(merged(from_options(first), from_options(later))) ==
              policy_text(from_options(first + later)));
  }));
}

TEST_CASE("merging is associative, and the empty policy changes nothing") {
  CHECK(rc::check([] {
    const Policy a = from_options(any_options()), b = from_options(any_options()),
                 c = from_options(any_options());
    RC_ASSERT(bool{merged(merged(a, b), c) == merged(a, merged(b, c))});
    RC_ASSERT(bool{merged(a, {}) == a && merged({}, a) == a});
  }));
}

TEST_CASE("a policy lies on top of the built-in one that it extends") {
  const PolicySearch search{"/nonexistent", "/nonexistent", "/nonexistent"};
  const auto mode_of = [&](const char* line) {
    return std::string(name_of(with_extended(from_options(line), search).workspace.mode.value()));
  };
  CHECK(mode_of("--policy read-only") == "read");
  CHECK(mode_of("--workspace-mode none --policy read-only") == "none");
  CHECK_REFUSED(mode_of("--policy raed-only"), "there is no policy named");
}

TEST_CASE("a policy that contradicts itself is refused") {
  CHECK_NOTHROW(validate(from_options("--allow a.test --publish 80 --allow-private localhost:81")));
  for (const auto& row : Pairs{{"--net host --allow a.test", "cannot be enforced"},
                               {"--net host --publish 80", "cannot be enforced"},
                               {"--publish 80:1 --publish 80:2", "published twice"},
                               {"--publish 81 --allow-private localhost:81", "cannot both"}}) {
    CHECK_REFUSED(validate(from_options(row.first)), row.second);
  }
}

TEST_CASE("a policy may have as many paths as the limit says, and no more") {
  Policy policy;
  policy.filesystem.hide.assign(kMostPaths, "/a");
  CHECK_NOTHROW(validate(policy));
  policy.filesystem.read.push_back({"/b"});
  CHECK_REFUSED(validate(policy), "the most is 20000");
}

TEST_CASE("a path is made absolute without looking at the file system") {
  for (const auto& row : Pairs{{"a/./b/", "/base/a/b"},
                               {"../../..", "/"},
                               {"//a", "/a"},
                               {"~", "/home/user"},
                               {"~/a", "/home/user/a"},
                               {"~other", "/base/~other"}}) {
    CHECK(absolute_path(row.first, "/base", "/home/user") == row.second);
  }
}

TEST_CASE("a ceiling admits what is within it, and refuses the next step beyond") {
  struct Row {
    const char *ceiling, *within, *beyond;
  };
  const std::vector<Row> rows{
      {"--read /data", "--read /data/a", "--read /database"},
      {"--read /data", "--read /data", "--write /data"},
      {"--write /data", "--read /data/a", "--read /data/keys"},
      {"--workspace-mode copy", "--workspace-mode read", "--workspace-mode write"},
      {"--workspace /data", "--workspace /data/a", "--workspace /other"},
      {"", "--git read", "--git write"},
      {"--env A", "--secret KEY=A", "--env B"},
      {"--secret A", "--secret A", "--env A"},
      {"--env A=1", "--env B=2", "--env A=2"},
      {"--allow *.a.test", "--allow b.a.test:443", "--allow b.a.test:22"},
      {"--allow a.test", "--allow a.test", "--allow-private a.test:443"},
      {"--allow a.test", "--net none", "--net host"},
      {"--publish 80", "--publish 80:3000", "--publish 81:80"},
      {"--memory 1G", "--memory 1G", "--memory none"},
      {"--rlimit nofile=64", "--rlimit nofile=63", "--rlimit nofile=65"},
      {"--allow-syscall bpf", "--allow-syscall bpf", "--nested"},
      {"--backend landlock", "", "--backend native"},
  };
  for (const Row& row : rows) {
    INFO(concat(row.ceiling, " | ", row.within, " | ", row.beyond));
    CHECK(ceiling_refusal(row.ceiling, row.within) == "");
    CHECK(ceiling_refusal(row.ceiling, row.beyond).ends_with("is beyond the ceiling 'site'"));
  }
}

TEST_CASE("a request gets every ceiling's masks and the lowest limits, but no grants") {
  const std::vector<Ceiling> ceilings{{"one", from_options("--memory 1G --pids 9 --hide /a")},
                                      {"two", from_options("--memory 2G --hide /b --read /c")}};
  CHECK(policy_text(under_ceilings(from_options("--pids 5"), ceilings)) ==
        policy_text(from_options("--memory 1G --pids 5 --hide /a --hide /b")));
}

}  // namespace
}  // namespace cordon::made_up
