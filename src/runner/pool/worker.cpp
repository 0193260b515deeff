#include "runner/pool/worker.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/observe.hpp"
#include "host/caller.hpp"
#include "policy/read.hpp"
#include "runner/pool/request.hpp"
#include "supervise/signals.hpp"

namespace cordon {
namespace {

class Service {
 public:
  Service(const Assignment& assignment, Stub stub)
      : assignment_(assignment), stub_(std::move(stub)) {}

  bool serve() && {
    std::optional<Receipt> receipt;
    if (assignment_.ahead) receipt = run_warm();
    if (!receipt && !take_command()) return false;
    if (!receipt) receipt = run_now({});
    receipt->enforced.methods["start"] = started_warm_ ? "warm" : "cold";
    fcntl(stub_.channel.get(), F_SETFL, 0);
    stub_.streams = {};
    send_result(stub_.channel.get(), result_of(*receipt));
    return true;
  }

 private:
  // Nothing if the command has not been started. A refusal from before it came may be out of date.
  std::optional<Receipt> run_warm() try {
    Observations seen;
    Receipt receipt = run_now([&](int sandbox) {
      seen.stop();
      // A sandbox has nothing to say while it waits, unless it has broken.
      if (!take_command() || is_readable(sandbox) || !seen.still_hold()) throw NotWarm{};
      started_warm_ = true;
      return *command_;
    });
    return started_warm_ ? std::optional(std::move(receipt)) : std::nullopt;
  } catch (const NotWarm&) {
    started_warm_ = false;
    return std::nullopt;
  }

  Receipt run_now(std::function<Strings(int)> await_command) {
    RunRequest request = assignment_.base;
    request.command = command_.value_or(Strings());
    request.options.await_command = std::move(await_command);
    request.options.last_in_process = true;  // the worker reaps init after it has replied
    for (int stream = 0; stream < 3; ++stream) {
      request.options.stdio.descriptors[stream] = stub_.streams[stream].get();
    }
    // If it is gone, the base still names the workspace.
    [[maybe_unused]] const int moved = chdir(assignment_.folder.c_str());
    try {
      if (!assignment_.policy.empty()) {
        add_policies(request.policy, JsonInput::parse(assignment_.policy, "the request's policy"));
      }
    } catch (const std::exception& error) {
      return refuse_run(request, error);
    }
    return run(request);
  }

  // From then on a shutdown of the channel is a SIGTERM, which every backend takes for a cancel.
  bool take_command() {
    if (command_) return true;
    const int channel = stub_.channel.get();
    command_ = receive_words(channel);
    if (!command_) return false;
    check(fcntl(channel, F_SETOWN, getpid()), "watch for a cancel");
    check(fcntl(channel, F_SETSIG, SIGTERM), "watch for a cancel");
    check(fcntl(channel, F_SETFL, O_ASYNC), "watch for a cancel");
    if (is_readable(channel)) kill(getpid(), SIGTERM);
    return true;
  }

  const Assignment& assignment_;
  Stub stub_;
  std::optional<Strings> command_;
  bool started_warm_ = false;
};

}  // namespace

bool serve_ticket(const Assignment& assignment, Stub stub) {
  const Signals signals;
  // A cancel that came too late for the last run is not meant for this one.
  while (signals.take()) continue;
  return Service(assignment, std::move(stub)).serve();
}

void add_policies(Policy& policy, const JsonInput& added) {
  for (const JsonInput& document : added.is_list() ? added.items() : std::vector{added}) {
    const Policy next = read_policy(document);
    merge(policy,
          next.extends.empty() ? next : with_extended(next, current_caller().policy_search()));
  }
}

}  // namespace cordon
