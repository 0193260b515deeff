#include "runner/runner.hpp"

#include <optional>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "host/env_files.hpp"
#include "host/git/leftovers.hpp"
#include "host/resolve.hpp"
#include "image/root.hpp"
#include "policy/values.hpp"
#include "runner/ceilings.hpp"
#include "runner/features.hpp"
#include "runner/hung_mounts.hpp"
#include "runner/receipt_file.hpp"
#include "runner/rustc_wrapper.hpp"
#include "runner/setuid_cleanup.hpp"
#include "secrets/secrets.hpp"
#include "supervise/guard/guard_process.hpp"

namespace cordon {
namespace {

// A copy, a private git folder or an image would be out of date by the time it is used, and a port
// or a CPU would be held by a sandbox that does nothing.
bool can_be_built_ahead(const Policy& policy) {
  return policy.backend == BackendKind::kNative && policy.workspace.mode != WorkspaceMode::kCopy &&
         !policy.image && policy.filesystem.protect.empty() && policy.network.publish.empty() &&
         !is_limited(policy.limits.millicpus) && policy.workspace.git != GitAccess::kWrite;
}

// The timeout is that of a run. A question about one is answered however short it is.
enum class Purpose : uint8_t { kRun, kQuestion };

Survey take_survey(const RunRequest& request, Purpose purpose, RunOptions& options,
                   SetupBounds& bounds) {
  if (request.kept_survey && *request.kept_survey) return **request.kept_survey;
  Caller caller = current_caller();
  Resolver resolver;
  const Ceilings ceilings(request.ceilings);
  const Policy asked = ceilings.impose(request.policy, caller);
  if (purpose == Purpose::kRun && is_limited(asked.limits.timeout)) {
    const uint64_t now = monotonic_ms();
    if (!options.await_command) options.began_ms = now;
    probe_for_hung_mounts(asked, caller, bounds.deadline_ms.emplace(now + *asked.limits.timeout));
  }
  Survey survey{resolve_policy(asked, caller, resolver)};
  const Policy& policy = survey.resolved.policy;
  if (request.options.await_command && !can_be_built_ahead(policy)) throw NotWarm{};
  survey.facts.caller = caller;
  if (policy.workspace.path) survey.facts.workspace = resolver.resolve(*policy.workspace.path);
  const bool recovers =
      survey.facts.workspace && (!request.command.empty() || request.options.await_command);
  if (recovers) recover_commits(survey.facts.workspace->real);
  begin_features(request, {policy, survey.facts, request.command, request.options}, options);
  survey.facts = gather_facts(policy, std::move(caller), resolver);
  ceilings.enforce(policy, request.options, survey.facts, resolver);
  if (recovers) recover_nested_commits(survey.facts.git, survey.facts.workspace.value().real);
  if (request.kept_survey) *request.kept_survey = survey;
  return survey;
}

// A request, with all that has been found out about it.
struct Prepared : Survey {
  explicit Prepared(const RunRequest& request, Purpose purpose = Purpose::kRun)
      : options(request.options) {
    SetupBounds bounds;
    Survey::operator=(take_survey(request, purpose, options, bounds));
    decltype(features.extensions) added;
    if (request.adjust) added = request.adjust(resolved.policy, facts);
    features = assemble_features(request, resolved.policy, facts, options);
    std::move(added.begin(), added.end(), std::back_inserter(features.extensions));
    if (resolved.policy.image && resolved.policy.backend == BackendKind::kNative) {
      features.extensions.push_back(make_image_root(resolved.policy, facts));
    }
    for (const auto& extension : features.extensions) options.extensions.push_back(extension.get());
  }

  Job job(const Strings& command) const { return {resolved.policy, facts, command, options}; }

  RunOptions options;
  Features features;
};

void make_state_folder(HostFacts& facts) {
  if (!facts.state || facts.state->exists()) return;
  make_folders(facts.state->real);
  facts.state = Resolver().resolve(facts.state->real);
}

// The disarmer's work falls to this process where there is no guard process, or that has died.
void end_guard(GuardProcess* guard, GitDisarmer& disarmer, Receipt& receipt) try {
  if (guard && guard->end(receipt)) return;
  if (guard) disarmer.distrust_all();
  disarmer.finish();
  for (const auto& notice : disarmer.originals().take_notices(/*all=*/true)) say(notice);
  for (const auto& [path, count] : disarmer.originals().undone())
    receipt.guard_events.push_back({path, "undone", count});
} catch (const std::exception& error) {
  receipt.outcome = BackendFailed{error.what()};
}

void carry_out(const RunRequest& request, Prepared& prepared, Receipt& receipt) {
  if (request.announce && !prepared.resolved.notice.empty()) say(prepared.resolved.notice);
  make_state_folder(prepared.facts);
  const auto wrapper = decide_rustc_wrapper(request, prepared.resolved.policy, prepared.facts);
  if (wrapper) prepared.resolved.policy.environment.set["RUSTC_WRAPPER"] = wrapper->program;
  std::optional<SetuidCleanup> setuid_cleanup(std::in_place, prepared.resolved.policy,
                                              prepared.facts);
  GitDisarmer disarmer(prepared.resolved.policy, prepared.facts);
  const auto guard = make_guard_process(prepared.resolved.policy, prepared.facts, disarmer,
                                        static_cast<bool>(request.options.await_command));
  if (guard) prepared.options.extensions.push_back(guard.get());
  if (request.options.await_command) {
    prepared.options.await_command = [&](int sandbox) {
      receipt.command = request.options.await_command(sandbox);
      if (wrapper && !holds_for(*wrapper, receipt.command)) throw NotWarm{};
      setuid_cleanup.emplace(prepared.resolved.policy, prepared.facts);  // the run starts only now
      guard->begin();
      return receipt.command;
    };
  }
  try {
    prepared.features.backend->run(prepared.job(receipt.command), receipt);
  } catch (const Refusal&) {
    throw;  // nothing ran
  } catch (const std::exception& error) {
    receipt.outcome = outcome_of(error);
    end_guard(guard.get(), disarmer, receipt);
    return setuid_cleanup->carry_out(prepared.facts.caller.is_root);
  }
  end_guard(guard.get(), disarmer, receipt);
  setuid_cleanup->carry_out(contains(receipt.enforced.missing, "setuid_files"));
  if (wrapper) receipt.enforced.methods["rustc_wrapper"] = wrapper->decision;
  if (request.announce && std::holds_alternative<Exited>(receipt.outcome) &&
      exit_status(receipt.outcome) != 0) {
    name_hidden_env_files(prepared.resolved.policy, prepared.facts);
    name_trimmed_settings(prepared.facts.settings);
  }
  for (Extension* extension : prepared.options.extensions) extension->finish(receipt);
}

Receipt scrubbed(Receipt receipt, const Policy& policy) {
  if (!policy.environment.secrets.empty()) SecretGuard(policy, current_caller()).scrub(receipt);
  return receipt;
}

// A refusal may come before the secrets are known, or allowed. To mark one that is not allowed
// would confirm a guess at its value, so the command is left out instead.
Receipt scrubbed_refusal(Receipt receipt, const RunRequest& request) {
  Policy policy{.environment = {.secrets = request.policy.environment.secrets}};
  auto& secrets = policy.environment.secrets;
  try {
    if (!secrets.empty()) {
      const Ceilings ceilings(request.ceilings);
      std::erase_if(secrets, [&](const auto& one) { return !ceilings.allow_secret(one.second); });
    }
  } catch (const Refusal&) {
    secrets.clear();
  }
  if (!request.policy.extends.empty() || secrets != request.policy.environment.secrets) {
    receipt.command.clear();
  }
  return scrubbed(std::move(receipt), policy);
}

// The request's policy extends nothing.
Receipt run_expanded(const RunRequest& request) {
  Receipt receipt{request.command};
  std::optional<ReceiptFile> file;
  try {
    if (request.command.empty() && !request.options.await_command) {
      throw Refusal("there is no command to run",
                    "write it after --, as in: cordon run -- make test");
    }
    Prepared prepared(request);
    receipt.policy = prepared.resolved.policy;
    receipt.backend["name"] = name_of(*receipt.policy->backend);
    if (!request.receipt_file.empty()) {
      file.emplace(request.receipt_file, *receipt.policy);
      file->keep_from_command(scrubbed(receipt, request.policy), prepared.facts);
    }
    carry_out(request, prepared, receipt);
  } catch (const std::exception& error) {
    if (!file) return refuse_run(request, error);
    receipt.outcome = outcome_of(error);
  }
  receipt = scrubbed(std::move(receipt), request.policy);
  if (file) file->write(receipt);
  return receipt;
}

}  // namespace

bool is_plain(const RunRequest& request, const Policy& policy) {
  return !request.explain && request.changes.empty() && policy.backend == BackendKind::kNative &&
         policy.workspace.mode != WorkspaceMode::kCopy && policy.filesystem.protect.empty() &&
         !needs_relay(policy) && !policy.network.proxy && policy.environment.secrets.empty() &&
         policy.workspace.git != GitAccess::kWrite;
}

Receipt run(const RunRequest& request) {
  if (request.policy.extends.empty()) return run_expanded(request);
  // A file may be a pipe, so it is read once, for the run and for the names of its secrets.
  RunRequest expanded = request;
  try {
    expanded.policy = with_extended(request.policy, current_caller().policy_search());
  } catch (const std::exception& error) {
    return refuse_run(request, error);
  }
  return run_expanded(expanded);
}

Receipt refuse_run(const RunRequest& request, const std::exception& error) {
  Receipt receipt = scrubbed_refusal({request.command, outcome_of(error)}, request);
  try {
    if (!request.receipt_file.empty())
      ReceiptFile(request.receipt_file, request.policy).write(receipt);
  } catch (const Refusal&) {
    // The first refusal is the one to report.
  }
  return receipt;
}

Policy resolved_policy(const RunRequest& request) { return Prepared(request).resolved.policy; }

Strings missing_protections(const RunRequest& request) {
  const Prepared prepared(request, Purpose::kQuestion);
  return prepared.features.backend->missing(prepared.job(request.command));
}

Strings planned_steps(const RunRequest& request) {
  const Prepared prepared(request, Purpose::kQuestion);
  Strings steps = prepared.features.backend->describe(prepared.job(request.command));
  for (const auto& field : kLimitFields) {
    if (const Limit& limit = prepared.resolved.policy.limits.*field.member; is_limited(limit)) {
      steps.push_back(concat("limit ", field.key, " ", format_limit(field.unit, *limit)));
    }
  }
  return steps;
}

}  // namespace cordon
