#include "conformance/doctor.hpp"

#include "conformance/fixture.hpp"
#include "policy/values.hpp"

namespace cordon::conformance {
namespace {

std::string how_it_was_done(const Receipt& receipt) {
  const Enforced& enforced = receipt.enforced;
  Strings parts;
  if (receipt.backend.contains("abi")) parts.push_back("ABI " + receipt.backend.at("abi"));
  if (enforced.cgroup) parts.push_back("cgroup " + *enforced.cgroup);
  for (const auto& [what, how] : enforced.methods) parts.push_back(concat(what, ": ", how));
  return join(parts, ", ");
}

Mechanism try_run(const Fixture& fixture, Mechanism found, const Strings& options,
                  const Strings& act = {"nothing"}) {
  const ActResult result = fixture.in_sandbox({.act = act, .options = options});
  found.works = result.seen == Seen::kDone;
  const auto* refused = result.receipt ? std::get_if<Refused>(&result.receipt->outcome) : nullptr;
  if (found.works && result.receipt) {
    found.detail = how_it_was_done(*result.receipt);
    if (options.empty() || options[0] == "--backend")
      found.missing = result.receipt->enforced.missing;
  } else {
    found.detail = refused ? refused->reason : result.detail;
    found.fix = refused ? refused->fix : "see what cordon conformance finds";
  }
  return found;
}

}  // namespace

std::vector<Mechanism> diagnose(const Subject& subject) {
  const Fixture fixture(subject);
  const std::string name(name_of(subject.backend()));
  const bool is_native = subject.backend() == BackendKind::kNative;
  const Mechanism sandbox = try_run(
      fixture, {name, subject.base.policy.backend ? "--backend " + name : "the default sandbox"},
      {});
  // Each further trial of an engine that is not there would say the same, slowly.
  if (!is_native && !sandbox.works) return {sandbox};
  std::vector<Mechanism> found = is_native ? try_kernel() : std::vector<Mechanism>();
  found.push_back(sandbox);

  Strings fallback;
  if (is_native) {
    const Strings landlock{"--backend", "landlock"};
    found.push_back(
        try_run(fixture, {"landlock", "--backend landlock, which needs no namespaces"}, landlock));
    if (found.back().works && !sandbox.works) fallback = landlock;
  }
  const auto try_limit = [&](const char* id, const char* option, const char* value) {
    Strings options{option, value};
    options.insert(options.end(), fallback.begin(), fallback.end());
    found.push_back(try_run(fixture, {id, option}, options));
  };
  try_limit("memory_limit", "--memory", "256M");
  try_limit("cpu_limit", "--cpus", "1");
  try_limit("pids_limit", "--pids", "64");
  try_limit("cpu_time_limit", "--cpu-time", "1m");
  found.push_back(try_run(fixture,
                          {"workspace_copy", "--workspace-mode copy, --changes and verify"},
                          {"--workspace-mode", "copy"}, {"create", "new"}));
  found.push_back(try_run(fixture,
                          {"relay", fixture.is_linux() ? "--allow, --allow-private and --publish"
                                                       : "--allow and --allow-private"},
                          {"--allow", "never-asked.invalid"}));
  if (is_native)
    found.push_back(try_run(fixture, {"nesting", "--nested"}, {"--nested"}, {"user-namespace"}));
  return found;
}

}  // namespace cordon::conformance
