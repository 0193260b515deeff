#include "runner/pool/worker.hpp"

#include <sys/utsname.h>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/observe.hpp"
#include "host/caller.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"
#include "runner/pool/cancel.hpp"
#include "runner/pool/request.hpp"
#include "supervise/signals.hpp"

namespace cordon {
namespace {

// A sandbox on the host's network copies the host's name, so a new name makes it stale.
Strings host_name() {
  utsname host{};
  uname(&host);
  return {host.nodename};
}

// A copy, a private git folder or an image would be out of date by the time it is used, and a port
// or a CPU would be held by a sandbox that does nothing.
bool can_be_built_ahead(const Policy& policy) {
  return policy.backend == BackendKind::kNative && policy.workspace.mode != WorkspaceMode::kCopy &&
         !policy.image && policy.filesystem.protect.empty() && policy.network.publish.empty() &&
         !is_limited(policy.limits.millicpus) && policy.workspace.git != GitAccess::kWrite;
}

class TicketServer {
 public:
  TicketServer(const Assignment& assignment, WorkerState& state, WorkerEnds ends)
      : assignment_(assignment),
        cached_(state.cached),
        sandbox_(state.sandbox),
        ends_(std::move(ends)) {}

  bool serve() && {
    const bool is_warm = assignment_.ahead && build_ahead() && take_command() && is_still_usable();
    if (!is_warm) {
      sandbox_.reset();
      cached_.reset();
      if (!take_command()) return false;
    }
    Receipt receipt = is_warm ? sandbox_->start(*command_).wait() : run_cold();
    if (is_warm) receipt.policy.reset();  // its digest is known
    receipt.enforced.methods["start"] = is_warm ? "warm" : "cold";
    cancel_.reset();
    ends_.streams = {};
    send_result(ends_.channel.get(), result_of(receipt, is_warm ? cached_->digest : ""));
    return true;
  }

 private:
  // Returns whether a warm sandbox was built. A refusal may be out of date by the time that the
  // command comes, so it is left for the cold run to find again.
  bool build_ahead() try {
    RunRequest request = new_request();
    request.options.is_built_ahead = true;
    const bool is_cached = cached_.has_value();
    CachedPreparation& cached = is_cached ? *cached_ : cached_.emplace();
    cached.seen.record(true);
    request.policy = is_cached ? cached.asked : cached.asked = whole_policy();
    if (!is_cached) {
      observed(host_name);
      Preparation preparation(request);
      if (!can_be_built_ahead(preparation.so_far().policy)) return false;
      cached.prepared = std::move(preparation).finish();
      cached.digest = policy_digest(cached.prepared.policy);
    }
    if (!sandbox_.emplace(std::move(request), cached.prepared).is_ready_for({})) return false;
    cached.seen.record(false);
    // A change that is undone before the command comes would escape is_still_usable(), so the host
    // is checked now too, unless the command is already waiting.
    return is_readable(ends_.channel.get()) || cached.seen.still_hold();
  } catch (const std::exception&) {
    return false;
  }

  bool is_still_usable() { return sandbox_->is_ready_for(*command_) && cached_->seen.still_hold(); }

  Receipt run_cold() {
    RunRequest request = new_request();
    try {
      request.policy = whole_policy();
    } catch (const Refusal& refusal) {
      request.command.clear();  // it may hold a secret that the bad policy names
      return refuse_run(request, outcome_of(refusal));
    }
    try {
      Prepared prepared = prepare(request);
      return sandbox_.emplace(request, std::move(prepared)).start(request.command).wait();
    } catch (const std::exception& error) {
      return refuse_run(request, outcome_of(error));
    }
  }

  RunRequest new_request() {
    // This may fail if the folder is gone, but the base request still names the workspace.
    [[maybe_unused]] const int moved = chdir(assignment_.folder.c_str());
    RunRequest request = assignment_.base;
    request.command = command_.value_or(Strings());
    request.options.stdio.disposable = ends_.is_own;
    for (int stream = 0; stream < 3; ++stream) {
      request.options.stdio.descriptors[stream] = ends_.streams[stream].get();
    }
    return request;
  }

  Policy whole_policy() const {
    Policy policy = assignment_.base.policy;
    if (!assignment_.policy.empty()) {
      const Ceilings ceilings(assignment_.base.ceilings);
      add_policies(policy, JsonInput::parse(assignment_.policy, "the request's policy", kMostPaths),
                   &ceilings);
    }
    return policy;
  }

  // Waits for the command that the ticket's Exchange sends. Returns false if the ticket is dropped.
  bool take_command() {
    if (command_) return true;
    command_ = receive_words(ends_.channel.get());
    if (command_) cancel_.emplace(ends_.channel.get());
    return command_.has_value();
  }

  const Assignment& assignment_;
  std::optional<CachedPreparation>& cached_;
  std::optional<Sandbox>& sandbox_;
  WorkerEnds ends_;
  std::optional<Strings> command_;
  std::optional<CancelWatch> cancel_;
};

}  // namespace

bool serve_ticket(const Assignment& assignment, WorkerState& state, WorkerEnds ends) {
  const Signals signals;
  // A cancel that came too late for the last run is not meant for this one.
  while (signals.take()) continue;
  return TicketServer(assignment, state, std::move(ends)).serve();
}

void add_policies(Policy& policy, const JsonInput& added, const Ceilings* ceilings) {
  Extended so_far;
  PolicySearch search = current_caller().policy_search();
  search.so_far = &so_far;
  for (const JsonInput& document : added.is_list() ? added.items() : std::vector{added}) {
    const Policy next = read_policy(document);
    merge(policy, next.extends.empty() ? next
                  : ceilings           ? ceilings->expand_request(next, policy, search)
                                       : with_extended(next, search));
  }
}

}  // namespace cordon
