#include "base/file.hpp"
#include "base/message.hpp"
#include "runner/pool/cancel.hpp"
#include "runner/pool/request.hpp"
#include "runner/pool/worker.hpp"

namespace cordon {
namespace {

Result result_from(const Summary& summary) {
  return {summary.status, summary.kind,
          inert_json(json_text(JsonInput::parse(summary.receipt, "the receipt").value()))};
}

Result carry_out(const Assignment& assignment, const Task& task, Owner owner, RunRequest request) {
  const Ceilings ceilings(request.ceilings);
  // A request under a ceiling must not get what another sandbox or the host has.
  const SandboxAddress address{task.sandbox, ceilings.empty() ? 0 : owner.process};
  if (task.kind == Task::kStop) return result_from(stop_sandbox(address));
  if (task.kind == Task::kCopy) {
    if (!ceilings.empty()) {
      throw Refusal("under a ceiling, a request cannot copy the host's files",
                    "pass them through a command's stdin or stdout");
    }
    for (const auto& notice : copy_files(request.command.at(0), request.command.at(1)))
      write_all(request.options.stdio.descriptors[2], concat("cordon: ", notice, "\n"));
    return result_of({.outcome = Exited{0}});
  }
  if (task.kind == Task::kSnapshot) {
    if (!ceilings.empty()) {
      throw Refusal("under a ceiling, a request cannot name an image",
                    "run cordon snapshot yourself");
    }
    write_all(request.options.stdio.descriptors[1],
              snapshot_sandbox(address, request.command.at(1)) + "\n");
    return result_of({.outcome = Exited{0}});
  }
  if (task.kind == Task::kExec) request.policy = {};
  if (!assignment.policy.empty()) {
    add_policies(request.policy,
                 JsonInput::parse(assignment.policy, "the request's policy", kMostPaths),
                 &ceilings);
  }
  return task.kind == Task::kStart
             ? result_from(start_sandbox(task.sandbox, std::move(request), owner))
             : result_of(exec_in_sandbox(address, std::move(request)));
}

}  // namespace

void serve_sandbox_task(const Assignment& assignment, const Task& task, Owner owner,
                        WorkerEnds ends) {
  const Signals signals;
  auto words = receive_words(ends.channel.get());
  if (!words) return;
  const CancelWatch cancel(ends.channel.get());
  // This may fail if the folder is gone, but the base request still names the workspace.
  [[maybe_unused]] const int moved = chdir(assignment.folder.c_str());
  RunRequest request = assignment.base;
  request.command = std::move(*words);
  for (int stream = 0; stream < 3; ++stream)
    request.options.stdio.descriptors[stream] = ends.streams[stream].get();
  Result result;
  try {
    result = carry_out(assignment, task, owner, std::move(request));
  } catch (const std::exception& error) {
    result = result_of({.outcome = outcome_of(error)});
  }
  ends.streams = {};
  send_result(ends.channel.get(), result);
}

}  // namespace cordon
