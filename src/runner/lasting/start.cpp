#include "policy/values.hpp"
#include "policy/write.hpp"
#include "runner/lasting/server.hpp"

namespace cordon {
namespace {

// It must hold nothing of the caller's: not its session, its descriptors or its signal settings.
// Returns the file that stderr now goes to, if notices are wanted.
Fd leave_caller(int starter, int owner, bool keeps_notices) {
  check(setsid(), "leave the caller's session");
  close_all_but({0, 1, 2, starter, owner});
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  const Fd nothing = open_file("/dev/null", O_RDWR);
  Fd notices = keeps_notices ? memory_file() : Fd();
  if (notices) check(fcntl(notices.get(), F_SETFL, O_APPEND), "keep the notices");
  for (int stream = 0; stream < 3; ++stream)
    check(dup2((stream == 2 && notices ? notices : nothing).get(), stream), "set up stdio");
  return notices;
}

// Sends the starter one Summary, and returns when the sandbox has ended.
void supervise_sandbox(const std::string& name, RunRequest request, Preparation& preparation,
                       Fd starter, Owner owner) {
  const Fd notices = leave_caller(starter.get(), owner.channel, request.announce);
  const Signals signals;
  std::optional<SandboxServer> server;
  const auto tell_starter = [&](Summary summary) {
    if (server) summary.notices = server->take_notices();
    return send_large(std::exchange(starter, {}).get(), packed(summary));
  };
  std::optional<Sandbox> sandbox;
  Receipt receipt;
  try {
    const Prepared& so_far = preparation.so_far();
    server.emplace(ClaimedName(name, so_far.policy), request.ceilings,
                   SandboxServer::Channels{owner, notices.get()}, [&](const Receipt& built) {
                     return tell_starter(owner.channel < 0 ? Summary{} : summary_of(built));
                   });
    if (owner.channel < 0 && request.options.cgroup_parent.empty())
      leave_callers_unit(so_far.policy.limits);
    request.options.entries = server->inits_channel();
    request.options.stdio = {};
    request.options.extensions.push_back(&*server);
    std::unique_ptr<Backend> early;
    if (!preparation.has_ceilings())
      early = start_backend_early({so_far.policy, so_far.facts, request.options});
    Prepared prepared = std::move(preparation).finish();
    server->serve_for(sandbox.emplace(request, std::move(prepared), std::move(early)));
    receipt = sandbox->start({}).wait();
  } catch (const std::exception& error) {
    receipt = refuse_run(request, outcome_of(error));
  }
  sandbox.reset();
  if (server) server->close(receipt);
  if (starter) tell_starter(summary_of(receipt));
}

}  // namespace

Summary summary_of(const Receipt& receipt) {
  return {exit_status(receipt.outcome), std::string(kind_of(receipt.outcome)),
          describe_outcome(receipt), receipt_text(receipt)};
}

Summary start_sandbox(const std::string& name, RunRequest request, Owner owner) try {
  parse_sandbox_name(name);
  // A policy file may be a pipe, so it is read only once.
  if (!request.policy.extends.empty())
    request.policy = with_extended(request.policy, current_caller().policy_search());
  Preparation preparation(request);
  const Policy& policy = preparation.so_far().policy;
  if (policy.backend != BackendKind::kNative) {
    throw Refusal(
        concat("the ", name_of(policy.backend.value()), " backend has no lasting sandboxes"),
        "use --backend native, or cordon run");
  }
  exec_helper_if_needed(request, policy);
  auto [ours, theirs] = make_channel();
  Process supervisor = Process::fork("start the supervisor", [&, channel = theirs.get()] {
    supervise_sandbox(name, request, preparation, Fd(channel), owner);
  });
  theirs.reset();
  const std::string answer = receive_large(ours.get()).bytes;
  if (answer.empty()) throw std::runtime_error("its supervisor was killed");
  auto summary = unpacked<Summary>(answer);
  if (summary.status == 0) summary.supervisor = supervisor.detach();
  supervisor.reap();
  return summary;
} catch (const std::exception& error) {
  return summary_of(refuse_run(request, outcome_of(error)));
}

Summary stop_sandbox(const SandboxAddress& address) try {
  return unpacked<Summary>(call_sandbox(address, "stop").body);
} catch (const std::exception& error) {
  return summary_of({.outcome = outcome_of(error)});
}

}  // namespace cordon
