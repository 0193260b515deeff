#include <climits>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "cli/commands.hpp"
#include "policy/write.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kRunHelp = R"(Usage: cordon run [OPTIONS] [--] COMMAND [ARG...]

Runs one command in a sandbox. With no options it can write the workspace and read the system and
your toolchains, and has no network.

  --receipt FILE            write how the run ended and what was enforced, as JSON
  --changes DIR             work in a copy, and keep what changed for cordon diff and apply
  --save-image NAME         with --writable-root: if the command exits 0, keep the root as an image
  --explain                 list what the sandbox refused, and the options that allow it
  --save-policy FILE        explain, and save those options as a policy
  --keep-fd N               pass descriptor N to the command
)";

constexpr std::string_view kPolicyHelp = R"(Usage: cordon policy [OPTIONS] [--plan]

Prints the resolved policy as JSON.

  --plan                    print the steps that the backend would take instead
  --show-password           print the proxy's password too, for a policy that is to be saved
)";

int parse_descriptor(const std::string& text) {
  const auto number = parse_unsigned(text);
  if (!number || *number > INT_MAX || fcntl(static_cast<int>(*number), F_GETFD) < 0) {
    throw Refusal(concat("--keep-fd: ", quote(text), " is not an open descriptor"),
                  "open it in the shell, as in: cordon run --keep-fd 3 ... 3<file");
  }
  return static_cast<int>(*number);
}

void take_run_option(Arguments& arguments, RunRequest& request) {
  if (take_shared_option(arguments, request) || take_result_option(arguments, request)) return;
  if (arguments.is("--explain")) {
    request.explain = true;
  } else if (arguments.is("--save-policy")) {
    request.explain = true;
    request.save_policy = path_from(current_folder(), arguments.value());
  } else if (arguments.is("--keep-fd")) {
    request.options.keep_fds.push_back(parse_descriptor(arguments.value()));
    request.options.stdio.shares_input = contains(request.options.keep_fds, STDIN_FILENO);
  } else {
    help_or_refuse(arguments, concat(kRunHelp, kPolicyOptionsHelp));
  }
}

void point_to_explain(const Receipt& receipt) {
  // A browser that is refused a sandbox of its own aborts or traps.
  const auto* signaled = std::get_if<Signaled>(&receipt.outcome);
  const bool failed = signaled ? contains(std::array{SIGABRT, SIGTRAP, SIGSYS}, signaled->signal)
                               : std::holds_alternative<Exited>(receipt.outcome) &&
                                     exit_status(receipt.outcome) != 0;
  if (failed && !receipt.denials && receipt.policy->backend == BackendKind::kNative &&
      isatty(STDERR_FILENO) != 0) {
    say("if the sandbox was in the way, run it again with --explain");
  }
}

// A shell leaves a loop or a script only if its child died of the interrupt.
void die_of_interrupt() {
  if (getsid(0) == getpid()) return;  // no shell is waiting
  unblock_signal(SIGINT);
  std::raise(SIGINT);
}

}  // namespace

bool take_result_option(Arguments& arguments, RunRequest& request) {
  if (arguments.is("--receipt")) {
    request.receipt_file = path_from(current_folder(), arguments.value());
    return true;
  }
  if (arguments.is("--save-image")) {
    request.save_image = arguments.value();
    return true;
  }
  if (!arguments.is("--changes")) return false;
  request.changes = path_from(current_folder(), arguments.value());
  auto& mode = request.policy.workspace.mode;
  if (!mode) mode = WorkspaceMode::kCopy;
  return true;
}

int report_ending(const Receipt& receipt, bool can_be_explained) {
  if (const std::string message = describe_outcome(receipt); !message.empty()) say(message);
  if (can_be_explained) point_to_explain(receipt);
  if (receipt.interrupted) die_of_interrupt();
  return exit_status(receipt.outcome);
}

int run_command(Arguments& arguments) {
  RunRequest request{.announce = true};
  const auto mistake = read_past_mistakes(arguments, [&] { take_run_option(arguments, request); });
  request.command = arguments.rest();
  return report_ending(
      mistake ? refuse_run(request, outcome_of(*mistake)) : run(std::move(request)),
      /*can_be_explained=*/true);
}

int policy_command(Arguments& arguments) {
  RunRequest request;
  bool plan = false, show_password = false;
  while (arguments.next_option()) {
    if (arguments.is("--plan")) {
      plan = true;
    } else if (arguments.is("--show-password")) {
      show_password = true;
    } else if (!take_shared_option(arguments, request)) {
      help_or_refuse(arguments, concat(kPolicyHelp, kPolicyOptionsHelp));
    }
  }
  request.command = arguments.rest();
  if (!plan && !request.command.empty()) {
    throw Refusal(concat("unexpected ", quote(request.command[0])), "name a policy with --policy");
  }
  if (plan) {
    write_all(STDOUT_FILENO, join(describe_plan(request), "\n") + "\n");
  } else {
    const Policy policy = resolved_policy(request);
    write_all(STDOUT_FILENO, policy_text(show_password ? policy : without_password(policy)));
  }
  return 0;
}

}  // namespace cordon::cli
