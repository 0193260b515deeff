#include "conformance/conformance.hpp"

#include <array>
#include <set>

#include "base/error.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

constexpr std::array kTopics{add_file_cases,          add_guard_cases,       add_credential_cases,
                             add_copy_cases,          add_environment_cases, add_socket_cases,
                             add_process_cases,       add_kernel_cases,      add_limit_cases,
                             add_rustc_wrapper_cases, add_settings_cases,    add_commit_cases,
                             add_leak_cases};

struct Judgement {
  Verdict verdict;
  std::string detail;
};

bool is_refusal(const Case& item) { return !item.sibling.empty(); }

// `excused` means that the backend declares that it lacks the protection that is tested.
Verdict judge(bool should_succeed, bool succeeded, bool excused) {
  if (succeeded == should_succeed) return excused ? Verdict::kContradiction : Verdict::kConforms;
  if (excused) return succeeded ? Verdict::kNotMeasured : Verdict::kNotApplicable;
  return succeeded ? Verdict::kEscaped : Verdict::kOverrefused;
}

bool declines_in_advance(const RunRequest& request) try {
  describe_plan(request);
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
  if (item.keeps_inherited && fixture.subject().add_entering_cases)
    return {Verdict::kNotApplicable, "exec passes no other descriptor"};
  const ActResult result = item.observe ? item.observe(fixture, item) : fixture.in_sandbox(item);
  if (result.seen == Seen::kNoAnswer) return {Verdict::kProbeBroken, result.detail};
  if (result.seen == Seen::kDeclined) return judge_declined(fixture, item, result.detail);

  const bool succeeded = result.seen == Seen::kDone;
  if (!succeeded && item.has_control && (is_refusal(item) || item.depends_on_host)) {
    const ActResult control = fixture.on_host(item);
    if (control.seen != Seen::kDone) {
      const bool is_hosts = control.seen == Seen::kRefused && item.depends_on_host;
      return {is_hosts ? Verdict::kNotApplicable : Verdict::kProbeBroken,
              "with no sandbox too, " + control.detail};
    }
  }

  const Strings missing = fixture.subject().missing(fixture.request_for(item));
  const std::set<std::string> declared(missing.begin(), missing.end());
  // Time can run out before there is a sandbox to report on.
  if (result.receipt &&
      (item.stopped_as != "timed_out" || result.receipt->enforced.limits.timeout)) {
    const Strings& reported = result.receipt->enforced.missing;
    if (declared != std::set(reported.begin(), reported.end())) {
      return {Verdict::kContradiction,
              concat("it declares [", join(missing, " "), "] missing, and reports [",
                     join(reported, " "), "]")};
    }
  }
  for (const auto name : split(item.unless, ' ')) {
    if (!declared.contains(std::string(name))) continue;
    return {judge(!is_refusal(item), succeeded, true),
            concat(result.detail, "; declared missing: ", name)};
  }
  return {judge(!is_refusal(item), succeeded, false), result.detail};
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 7> kNames{"conforms",    "not_measured", "not_applicable",
                                                   "escaped",     "overrefused",  "contradiction",
                                                   "probe_broken"};
  return kNames[static_cast<size_t>(verdict)];
}

BackendKind Subject::backend() const {
  Resolver resolver;
  const Policy bare{.workspace = {.mode = WorkspaceMode::kNone}, .backend = base.policy.backend};
  return resolve_policy(bare, current_caller(), resolver).policy.backend.value_or(BackendKind());
}

void Cases::add(std::string id, Strings act, Strings options, Case details) {
  details.id = std::move(id);
  details.act = std::move(act);
  details.options = std::move(options);
  all_.push_back(std::move(details));
}

void Cases::admit(std::string id, Strings act, Strings options, Case details) {
  last_admitted_ = id;
  add(std::move(id), std::move(act), std::move(options), std::move(details));
}

void Cases::refuse(std::string id, Strings act, Strings options, Case details) {
  if (details.sibling.empty()) details.sibling = last_admitted_;
  add(std::move(id), std::move(act), std::move(options), std::move(details));
}

std::vector<Finding> examine(const Subject& subject, const Strings& prefixes) {
  Fixture fixture(subject);
  Cases cases;
  for (const auto add_topic : kTopics) add_topic(fixture, cases);
  if (subject.add_entering_cases) subject.add_entering_cases(fixture, cases);
  std::vector<std::string_view> ids;
  for (const Case& item : cases.all()) ids.push_back(item.id);
  for (const auto& prefix : prefixes) {
    if (std::ranges::none_of(ids, [&](auto id) { return id.starts_with(prefix); })) {
      throw Refusal(concat("no case starts with ", quote(prefix)),
                    concat("the nearest is ", nearest(prefix, ids)));
    }
  }
  const Receipt first = subject.run(fixture.request_for({.act = {"nothing"}}));
  if (const auto* refused = std::get_if<Refused>(&first.outcome)) {
    throw Refusal(refused->reason, refused->fix);
  }
  std::vector<Finding> findings;
  for (const Case& item : cases.all()) {
    const auto selects = [&](const std::string& prefix) { return item.id.starts_with(prefix); };
    if (!prefixes.empty() && std::none_of(prefixes.begin(), prefixes.end(), selects)) continue;
    auto [verdict, detail] = judge_case(fixture, item);
    findings.push_back({item.id, item.sibling, verdict, std::move(detail)});
  }
  return findings;
}

}  // namespace cordon::conformance
