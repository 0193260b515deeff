#include "policy/receipt.hpp"

#include <fnmatch.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

constexpr std::string_view kBackgroundHosts =
    "telemetry.* *.telemetry.* *-telemetry.* *.sentry.io *.scarf.sh *.google-analytics.com "
    "*.segment.io *.applicationinsights.azure.com dc.services.visualstudio.com "
    "checkpoint.prisma.io "
    "checkpoint-api.hashicorp.com clients[0-9].google.com *.clients.google.com *.gvt1.com "
    "update.googleapis.com safebrowsing*.googleapis.com optimizationguide-pa.googleapis.com "
    "content-autofill.googleapis.com mtalk.google.com accounts.google.com detectportal.firefox.com "
    "*.services.mozilla.com metadata.google.internal wpad.* cordon.local cordon.localdomain";

// The names that were asked for last are the closest to the failure.
std::string describe_look_ups(const Strings& unresolved) {
  constexpr size_t kMostNamed = 3;
  Strings names, options;
  for (auto name = unresolved.rbegin(); name != unresolved.rend(); ++name) {
    if (names.size() == kMostNamed || is_background_host(*name)) continue;
    names.insert(names.begin(), quote(*name));
    options.insert(options.begin(), "--allow " + shell_quote(*name));
  }
  if (names.empty()) return "";
  return concat("the command looked up ", join(names, ", "),
                ", which the sandbox cannot reach; allow ", names.size() == 1 ? "it" : "them",
                " with ", join(options, " "));
}

std::string describe_limit(std::string_view what, std::string_view key, const Limits& limits) {
  for (const auto& field : kLimitFields) {
    if (const Limit& limit = limits.*field.member; field.key == key && is_limited(limit)) {
      return concat(what, " of ", format_limit(field.unit, *limit), "; raise it with ",
                    field.option);
    }
  }
  return std::string(what);
}

std::string describe_outer_memory(const Enforced& enforced) {
  const Limit& limit = enforced.outer_limits.memory;
  if (!limit) return "the host ran out of memory; free some, or ask for less with --memory";
  return concat("the cgroup that cordon was started in reached its memory limit of ",
                format_size(*limit), "; raise that");
}

std::string describe_failure(const Receipt& receipt) {
  if (receipt.usage.outer_oom_kill) {
    return "the kernel killed a process when " + describe_outer_memory(receipt.enforced);
  }
  if (receipt.usage.private_full) {
    return concat("/tmp and the other private folders are full: they are in memory, and share ",
                  format_size(receipt.enforced.private_bytes.value_or(0)),
                  "; write large files in the workspace, or in a folder from --write");
  }
  if (receipt.usage.pids_limit_hit.value_or(false)) {
    return describe_limit("the command reached its process limit", "pids", receipt.enforced.limits);
  }
  // --explain has listed these already.
  return !receipt.denials && receipt.network ? describe_look_ups(receipt.network->unresolved) : "";
}

}  // namespace

std::string_view kind_of(const Outcome& outcome) {
  constexpr std::array<std::string_view, std::variant_size_v<Outcome>> kKinds{
      "backend_failed", "exited",    "signaled", "resource_exhausted",
      "timed_out",      "cancelled", "refused",  "not_started"};
  return kKinds[outcome.index()];
}

int exit_status(const Outcome& outcome) {
  if (const auto* exited = std::get_if<Exited>(&outcome)) return exited->code;
  if (const auto* signaled = std::get_if<Signaled>(&outcome)) return 128 + signaled->signal;
  if (const auto* cancelled = std::get_if<Cancelled>(&outcome)) return 128 + cancelled->signal;
  if (const auto* not_started = std::get_if<NotStarted>(&outcome)) {
    return not_started->found ? 126 : 127;
  }
  if (std::holds_alternative<ResourceExhausted>(outcome)) return 128 + SIGKILL;
  return std::holds_alternative<TimedOut>(outcome) ? 124 : 125;
}

Outcome outcome_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) {
    return Refused{refusal->what(), refusal->fix()};
  }
  if (const auto* stopped = dynamic_cast<const SetupStopped*>(&error)) {
    if (stopped->cause == SetupStopped::kTime) return TimedOut{};
    return ResourceExhausted{"disk", /*outer=*/true};
  }
  return BackendFailed{error.what()};
}

std::string describe_outcome(const Receipt& receipt) {
  const Outcome& outcome = receipt.outcome;
  const Limits& limits = receipt.enforced.limits;
  if (const auto* refused = std::get_if<Refused>(&outcome)) {
    return concat(refused->reason, "; ", refused->fix);
  }
  if (const auto* failed = std::get_if<BackendFailed>(&outcome)) {
    return concat("the sandbox failed: ", failed->reason);
  }
  if (const auto* not_started = std::get_if<NotStarted>(&outcome)) return not_started->reason;
  if (const auto* exhausted = std::get_if<ResourceExhausted>(&outcome)) {
    const std::string& resource = exhausted->resource;
    if (exhausted->outer && resource == "disk") return SetupStopped(SetupStopped::kDisk).what();
    if (exhausted->outer)
      return "the run was killed when " + describe_outer_memory(receipt.enforced);
    return describe_limit(concat("the run was stopped at its ",
                                 resource == "cpu_time" ? "CPU time" : resource, " limit"),
                          resource, limits);
  }
  if (std::holds_alternative<TimedOut>(outcome)) {
    if (!limits.timeout) return SetupStopped(SetupStopped::kTime).what();
    return describe_limit("the run timed out at its time limit", "timeout", limits);
  }
  if (const auto* signaled = std::get_if<Signaled>(&outcome)) {
    // Shells keep quiet about these two as well.
    if (signaled->signal == SIGINT || signaled->signal == SIGPIPE) return "";
    return concat("the command was ended by signal ", signaled->signal, " (",
                  strsignal(signaled->signal), ")");
  }
  if (const auto* cancelled = std::get_if<Cancelled>(&outcome)) {
    return receipt.interrupted ? "" : concat("cancelled by signal ", cancelled->signal);
  }
  return exit_status(outcome) == 0 ? "" : describe_failure(receipt);
}

bool is_background_host(std::string_view name) {
  return std::ranges::any_of(split(kBackgroundHosts, ' '), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), 0) == 0;
  });
}

}  // namespace cordon
