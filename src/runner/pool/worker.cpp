#include "runner/pool/worker.hpp"

#include <poll.h>
#include <sys/utsname.h>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/observe.hpp"
#include "host/caller.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"
#include "runner/pool/cancel.hpp"
#include "runner/pool/request.hpp"
#include "runner/pool/system.hpp"
#include "supervise/signals.hpp"

namespace cordon {
namespace {

// A sandbox on the host's network has a copy of it.
Strings host_name() {
  utsname host{};
  uname(&host);
  return {host.nodename};
}

class Service {
 public:
  Service(const Assignment& assignment, std::optional<Knowledge>& known, WorkerEnds ends)
      : assignment_(assignment), known_(known), ends_(std::move(ends)) {}

  bool serve() && {
    std::optional<Receipt> receipt = assignment_.ahead ? run_warm() : std::nullopt;
    const bool was_warm = receipt.has_value();
    if (!was_warm) {
      known_.reset();
      if (!take_command()) return false;
      receipt = run_cold();
    }
    receipt->enforced.methods["start"] = was_warm ? "warm" : "cold";
    cancel_.reset();
    ends_.streams = {};
    send_result(ends_.channel.get(), result_of(*receipt, was_warm ? known_->digest : ""));
    return true;
  }

 private:
  // Nothing if the command has not been started. A refusal from before it came may be out of date.
  std::optional<Receipt> run_warm() try {
    Knowledge& known = known_ ? *known_ : known_.emplace();
    known.seen.record(true);
    RunRequest request = new_request();
    if (!known.policy) {
      known.policy = whole_policy();
      observed(host_name);
    }
    request.policy = *known.policy;
    request.kept_survey = &known.survey;
    bool started = false;
    request.options.await_command = [&](int sandbox) {
      known.seen.record(false);
      if (known.digest.empty()) known.digest = policy_digest(known.survey->resolved.policy);
      // The host may have differed only while this was built, which a later look would not show.
      if (!is_readable(ends_.channel.get()) && !known.seen.still_hold()) throw NotWarm{};
      // Only with time to spare: where commands queue, it would add to the cost of each.
      constexpr int kIdleMs = 5;
      if (pollfd ticket{ends_.channel.get(), POLLIN}; poll(&ticket, 1, kIdleMs) == 0) {
        unshare_memory();
      }
      // A sandbox has nothing to say while it waits, unless it has broken.
      if (!take_command() || is_readable(sandbox) || !known.seen.still_hold()) throw NotWarm{};
      started = true;
      return command_.value_or(Strings());
    };
    Receipt receipt = run(request);
    receipt.policy.reset();  // its digest is known
    return started ? std::optional(std::move(receipt)) : std::nullopt;
  } catch (const NotWarm&) {
    return std::nullopt;
  } catch (const Refusal&) {
    return std::nullopt;
  }

  Receipt run_cold() {
    RunRequest request = new_request();
    try {
      request.policy = whole_policy();
    } catch (const Refusal& refusal) {
      request.command.clear();  // it may hold a secret that the bad policy names
      return refuse_run(request, refusal);
    }
    return run(request);
  }

  RunRequest new_request() {
    // If it is gone, the base still names the workspace.
    [[maybe_unused]] const int moved = chdir(assignment_.folder.c_str());
    RunRequest request = assignment_.base;
    request.command = command_.value_or(Strings());
    request.options.last_in_process = true;  // the worker reaps init after it has replied
    request.options.idle_init = &idle_init_;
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

  // False if the ticket was dropped unused.
  bool take_command() {
    if (command_) return true;
    command_ = receive_words(ends_.channel.get());
    if (command_) cancel_.emplace(ends_.channel.get());
    return command_.has_value();
  }

  const Assignment& assignment_;
  std::optional<Knowledge>& known_;
  WorkerEnds ends_;
  Fd idle_init_;
  std::optional<Strings> command_;
  std::optional<CancelWatch> cancel_;
};

}  // namespace

bool serve_ticket(const Assignment& assignment, std::optional<Knowledge>& known, WorkerEnds ends) {
  const Signals signals;
  // A cancel that came too late for the last run is not meant for this one.
  while (signals.take()) continue;
  return Service(assignment, known, std::move(ends)).serve();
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
