#include "policy/ceiling.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <set>

#include "base/error.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

// A world small enough to list everything that a policy gives in it.
const Strings kPaths{"/a", "/a/b", "/a/b/c", "/ab", "/a/keys", "/a/keys/one", "/d"};
const Strings kGuarded{"/a/keys"};
const Strings kNames{"A", "B", "C"};
const std::map<std::string, Strings> kReaches{
    {"x.test", {"x.test:80", "x.test:443"}},
    {"X.Test.:443", {"x.test:443"}},
    {"x.test:22", {"x.test:22"}},
    {"ax.test", {"ax.test:80", "ax.test:443"}},
    {"a.x.test:80", {"a.x.test:80"}},
    {"*.a.x.test:80", {"b.a.x.test:80"}},
    {"*.x.test:80", {"a.x.test:80", "b.a.x.test:80", "c.x.test:80"}},
};

// Ceilings are drawn generous and requests modest, so that many requests are admitted.
class Dice {
 public:
  explicit Dice(int percent) : percent_(percent) {}

  Policy policy() const {
    Policy policy;
    for (const auto& path : some(kPaths)) policy.filesystem.read.push_back({path});
    for (const auto& path : some(kPaths)) policy.filesystem.write.push_back({path});
    policy.filesystem.sockets = some(kPaths);
    policy.filesystem.devices = some(kPaths);
    policy.filesystem.hide = some(kPaths);
    policy.environment.pass = some(kNames);
    for (const auto& name : some(kNames)) policy.environment.secrets["S" + name] = name;
    for (const auto& entry : kReaches) {
      if (hit()) policy.network.allow.push_back(entry.first);
      if (hit()) policy.network.allow_private.push_back(entry.first);
    }
    policy.syscalls = {some({"bpf", "keyctl"}), some({"ptrace", "flock"})};
    if (hit()) policy.syscalls.nested = below(2) == 0;
    if (hit() && below(3) == 0) policy.network.mode = NetworkMode::kHost;
    if (hit()) policy.workspace.mode = static_cast<WorkspaceMode>(below(4));
    if (hit()) policy.workspace.git = static_cast<GitAccess>(below(2));
    if (hit()) policy.state = kNames[below(2)];
    for (const auto& field : kLimitFields) {
      if (hit()) policy.limits.*field.member = below(5) == 0 ? kNoLimit : 1000 * (1 + below(4));
    }
    if (hit()) policy.limits.rlimits["nofile"] = 1 + below(4);
    return policy;
  }

 private:
  static int below(int end) { return *rc::gen::resize(100, rc::gen::inRange(0, end)); }
  bool hit() const { return below(100) < percent_; }
  Strings some(Strings items) const {
    std::erase_if(items, [&](const auto&) { return !hit(); });
    return items;
  }

  int percent_;
};

using Powers = std::set<std::string>;

void add_paths(Powers& powers, const std::string& verb, const std::string& granted) {
  const auto under = [](const auto& path, const auto& top) {
    return (path + "/").starts_with(top + "/");
  };
  for (const auto& path : kPaths) {
    const bool guarded = under(path, kGuarded[0]) && !under(granted, kGuarded[0]);
    if (under(path, granted) && !guarded) powers.insert(verb + path);
  }
}

void add_network(Powers& powers, const Policy::Network& network) {
  const bool host = network.mode == NetworkMode::kHost;
  if (host) powers.insert("every route");
  for (const auto& [entry, endpoints] : kReaches) {
    const bool is_private = host || contains(network.allow_private, entry);
    for (const auto& endpoint : endpoints) {
      if (is_private) powers.insert("private " + endpoint);
      if (is_private || contains(network.allow, entry)) powers.insert("public " + endpoint);
    }
  }
}

// The oracle: all that a command could do under the policy, worked out with none of the checker.
Powers powers_of(const Policy& policy) {
  Powers powers;
  const auto& files = policy.filesystem;
  for (const auto& grant : files.read) add_paths(powers, "read ", grant.path);
  for (const auto& grant : files.write) {
    add_paths(powers, "read ", grant.path);
    add_paths(powers, "write ", grant.path);
  }
  for (const auto& path : files.sockets) add_paths(powers, "connect ", path);
  for (const auto& path : files.devices) add_paths(powers, "drive ", path);
  for (const auto& name : policy.environment.pass) powers.insert({"print " + name, "use " + name});
  for (const auto& secret : policy.environment.secrets) powers.insert("use " + secret.second);
  add_network(powers, policy.network);
  for (const auto& call : policy.syscalls.allow) powers.insert("call " + call);
  if (policy.syscalls.nested.value_or(false)) powers.insert("nest");
  if (policy.state) powers.insert("state " + *policy.state);
  if (policy.workspace.git == GitAccess::kWrite) powers.insert("commit");
  const auto mode = policy.workspace.mode.value_or(WorkspaceMode::kWrite);
  if (mode != WorkspaceMode::kNone) powers.insert("see the workspace");
  if (mode == WorkspaceMode::kWrite || mode == WorkspaceMode::kCopy) powers.insert("build");
  if (mode == WorkspaceMode::kWrite) powers.insert("change the workspace");
  return powers;
}

bool is_within_ceiling(const Policy& policy, const Policy& most) {
  const Powers has = powers_of(policy);
  const Powers may = powers_of(most);
  bool within = std::includes(may.begin(), may.end(), has.begin(), has.end());
  for (const auto& field : kLimitFields) {
    within &= (policy.limits.*field.member).value_or(kNoLimit) <=
              (most.limits.*field.member).value_or(kNoLimit);
  }
  for (const auto& [name, bound] : most.limits.rlimits)
    within &= policy.limits.rlimits.at(name) <= bound;
  for (const auto& path : most.filesystem.hide) within &= contains(policy.filesystem.hide, path);
  for (const auto& call : most.syscalls.deny) within &= contains(policy.syscalls.deny, call);
  return within;
}

bool admits(const Policy& policy, const std::vector<Ceiling>& ceilings) try {
  for (const Ceiling& ceiling : ceilings) check_ceiling(policy, ceiling, kGuarded);
  return true;
} catch (const Refusal&) {
  return false;
}

std::vector<Ceiling> draw_ceilings() {
  std::vector<Ceiling> ceilings(*rc::gen::element(1, 1, 2));
  for (Ceiling& ceiling : ceilings) ceiling.most = Dice(55).policy();
  return ceilings;
}

TEST_CASE("a merge of policies is admitted exactly if it is within every ceiling") {
  int admitted = 0;
  int refused = 0;
  for (int round = 0; round < 10; ++round) {
    CHECK(rc::check([&] {
      for (int skipped = 0; skipped < round; ++skipped) *rc::gen::arbitrary<int>();
      const auto ceilings = draw_ceilings();
      Policy request;
      for (int count = *rc::gen::element(1, 2, 3); count > 0; --count)
        merge(request, Dice(2).policy());
      const Policy policy = under_ceilings(request, ceilings);
      const bool within = std::all_of(ceilings.begin(), ceilings.end(), [&](const auto& ceiling) {
        return is_within_ceiling(policy, ceiling.most);
      });
      RC_ASSERT(admits(policy, ceilings) == within);
      ++(within ? admitted : refused);
    }));
  }
  CHECK(admitted > 100);
  CHECK(refused > 100);
}

TEST_CASE("ceilings admit the empty request, and imposing them twice changes no power") {
  CHECK(rc::check([] {
    const auto ceilings = draw_ceilings();
    const Policy policy = under_ceilings({}, ceilings);
    RC_ASSERT(admits(policy, ceilings));
    const Policy again = under_ceilings(policy, ceilings);
    RC_ASSERT(powers_of(again) == powers_of(policy));
    RC_ASSERT(bool{again.limits == policy.limits});
  }));
}

TEST_CASE("a policy is within itself as a ceiling") {
  CHECK(rc::check([] {
    const std::vector<Ceiling> ceilings{{"itself", Dice(50).policy()}};
    RC_ASSERT(admits(under_ceilings(ceilings[0].most, ceilings), ceilings));
  }));
}

}  // namespace
}  // namespace cordon
