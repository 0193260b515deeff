#include "conformance/conformance.hpp"

#include <array>
#include <set>

#include "base/error.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

constexpr std::array kTopics{
    file_cases,     guard_cases,   credential_cases, copy_cases,  environment_cases,
    socket_cases,   process_cases, kernel_cases,     limit_cases, rustc_wrapper_cases,
    settings_cases, commit_cases,  leak_cases,
};

struct Judgement {
  Verdict verdict;
  std::string detail;
};

bool is_refusal(const Case& item) { return !item.sibling.empty(); }

bool declines_in_advance(const RunRequest& request) try {
  planned_steps(request);
  return false;
} catch (const Refusal&) {
  return true;
}

// Refusing what it cannot enforce is a backend's duty, if it says so when it is asked for its plan.
Judgement judge_declined(const Fixture& fixture, const Case& item, const std::string& reason) {
  if (!item.depends_on_host && !declines_in_advance(fixture.request_for(item))) {
    return {Verdict::kOverrefused, reason};
  }
  if (!is_refusal(item) || item.observe) return {Verdict::kNotApplicable, reason};
  Case unguarded = item;
  unguarded.options.clear();
  const bool succeeds = fixture.in_sandbox(unguarded).seen == Seen::kDone;
  return {succeeds ? Verdict::kNotMeasured : Verdict::kNotApplicable, reason};
}

Judgement judge_case(const Fixture& fixture, const Case& item) {
  if (item.needs_linux && !fixture.is_linux())
    return {Verdict::kNotApplicable, "it is about Linux"};
  const Sighting sighting = item.observe ? item.observe(item) : fixture.in_sandbox(item);
  if (sighting.seen == Seen::kBlind) return {Verdict::kProbeBroken, sighting.detail};
  if (sighting.seen == Seen::kDeclined) return judge_declined(fixture, item, sighting.detail);

  const bool succeeded = sighting.seen == Seen::kDone;
  if (!succeeded && item.has_control && (is_refusal(item) || item.depends_on_host)) {
    const Sighting control = fixture.on_host(item);
    if (control.seen != Seen::kDone) {
      const bool is_hosts = control.seen == Seen::kRefused && item.depends_on_host;
      return {is_hosts ? Verdict::kNotApplicable : Verdict::kProbeBroken,
              "with no sandbox too, " + control.detail};
    }
  }

  const Strings missing = fixture.subject().missing(fixture.request_for(item));
  const std::set<std::string> declared(missing.begin(), missing.end());
  // Time can run out before there is a sandbox to report on.
  if (sighting.receipt &&
      (item.stopped_as != "timed_out" || sighting.receipt->enforced.limits.timeout)) {
    const Strings& reported = sighting.receipt->enforced.missing;
    if (declared != std::set(reported.begin(), reported.end())) {
      return {Verdict::kContradiction,
              concat("it declares [", join(missing, " "), "] missing, and reports [",
                     join(reported, " "), "]")};
    }
  }
  for (const auto name : split(item.unless, ' ')) {
    if (!declared.contains(std::string(name))) continue;
    return {judge(!is_refusal(item), succeeded, true),
            concat(sighting.detail, "; declared missing: ", name)};
  }
  return {judge(!is_refusal(item), succeeded, false), sighting.detail};
}

Cases all_cases(Fixture& fixture) {
  Cases cases;
  for (const auto topic : kTopics) {
    for (Case& item : topic(fixture)) cases.push_back(std::move(item));
  }
  return cases;
}

void require_a_start(const Fixture& fixture) {
  const Receipt receipt = fixture.subject().run(fixture.request_for({.act = {"nothing"}}));
  if (const auto* refused = std::get_if<Refused>(&receipt.outcome)) {
    throw Refusal(refused->reason, refused->fix);
  }
}

}  // namespace

BackendKind Subject::backend() const {
  Resolver resolver;
  const Policy bare{.workspace = {.mode = WorkspaceMode::kNone}, .backend = base.policy.backend};
  return resolve_policy(bare, current_caller(), resolver).policy.backend.value_or(BackendKind());
}

void add_for_linux(Cases& cases, Cases more) {
  for (Case& item : more) cases.emplace_back(std::move(item)).needs_linux = true;
}

std::vector<Finding> examine(const Subject& subject, const Strings& prefixes) {
  Fixture fixture(subject);
  const Cases cases = all_cases(fixture);
  for (const auto& prefix : prefixes) {
    std::vector<std::string_view> ids;
    for (const Case& item : cases) ids.push_back(item.id);
    if (std::none_of(ids.begin(), ids.end(), [&](auto id) { return id.starts_with(prefix); })) {
      throw Refusal(concat("no case starts with ", quote(prefix)),
                    concat("the nearest is ", nearest(prefix, ids)));
    }
  }
  require_a_start(fixture);
  std::vector<Finding> findings;
  for (const Case& item : cases) {
    const auto selects = [&](const std::string& prefix) { return item.id.starts_with(prefix); };
    if (!prefixes.empty() && std::none_of(prefixes.begin(), prefixes.end(), selects)) continue;
    auto [verdict, detail] = judge_case(fixture, item);
    findings.push_back({item.id, item.sibling, verdict, std::move(detail)});
  }
  return findings;
}

}  // namespace cordon::conformance
