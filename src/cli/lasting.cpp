// `cordon start`, `exec` and `stop`, which `cordon` serves itself.

#include "runner/lasting/lasting.hpp"

#include <sys/syscall.h>

#include <climits>

#include "base/file.hpp"
#include "cli/commands.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kStartHelp = R"(Usage: cordon start NAME [OPTIONS]

Builds a sandbox and leaves it running, for cordon exec. It lasts until cordon stop, or until its
--timeout.

  --receipt FILE            write how it ended and what was enforced, as JSON
  --changes DIR             work in a copy, and keep what changed for cordon diff and apply
  --save-image NAME         with --writable-root: keep the root as an image when it is stopped
  --owner PID               stop when this process ends
)";

constexpr std::string_view kExecHelp = R"(Usage: cordon exec NAME [OPTIONS] [--] COMMAND [ARG...]

Runs a command in a sandbox that cordon start has built. What it leaves running goes on. Its limits
can only be tighter than the sandbox's.

  --receipt FILE            write how the command ended and what was enforced, as JSON
  --chdir DIR               default: the current folder, if that is in the workspace
  --user UID[:GID]          the identity inside
  --env NAME[=VALUE]        pass or set a variable
  --secret NAME[=HOST_NAME] pass a variable and keep its value out of the output
  --memory SIZE, --cpus N, --pids N     limits for all that it starts
  --timeout TIME, --cpu-time TIME       wall and CPU time
  --max-output SIZE, --rlimit NAME=VALUE
)";

constexpr std::string_view kStopHelp = R"(Usage: cordon stop NAME...

Ends each sandbox and all that is in it. Its processes get SIGTERM, and SIGKILL five seconds later.
)";

Refusal no_name(std::string_view command) {
  return {"the sandbox needs a name", concat("write it first, as in: cordon ", command, " dev")};
}

Fd open_process(const std::string& text) {
  const uint64_t number = std::min<uint64_t>(parse_unsigned(text).value_or(0), INT_MAX);
  Fd process(syscall(SYS_pidfd_open, number, 0));
  if (process && !is_readable(process.get())) return process;
  throw Refusal(concat("--owner: ", quote(text), " is no running process"),
                "give the ID of one, such as $$ in a shell");
}

int report(const Summary& summary) {
  write_all(STDERR_FILENO, summary.notices);
  if (!summary.message.empty()) say(summary.message);
  return summary.status;
}

}  // namespace

int start_command(Arguments& arguments) {
  RunRequest request{.announce = true};
  Fd owner;
  const Strings words = read_words(arguments, [&] {
    if (arguments.is("--owner")) {
      owner = open_process(arguments.value());
    } else if (!take_shared_option(arguments, request) && !take_result_option(arguments, request)) {
      help_or_refuse(arguments, concat(kStartHelp, kPolicyOptionsHelp));
    }
  });
  if (words.empty()) throw no_name("start");
  if (words.size() > 1) {
    throw Refusal(concat("unexpected ", quote(words[1])),
                  "start takes no command; run one with cordon exec");
  }
  return report(start_sandbox(words[0], std::move(request), {.channel = owner.get()}));
}

int exec_command(Arguments& arguments) {
  RunRequest request{.announce = true};
  const std::string folder = current_folder();
  const auto take_option = [&] {
    if (arguments.is("--receipt")) {
      request.receipt_file = path_from(folder, arguments.value());
    } else if (!take_policy_option(arguments, request.policy, folder)) {
      help_or_refuse(arguments, kExecHelp);
    }
  };
  while (arguments.next_option()) take_option();
  if (arguments.at_end()) throw no_name("exec");
  const std::string name = arguments.word();
  const auto mistake = read_past_mistakes(arguments, take_option);
  request.command = arguments.rest();
  return report_ending(mistake ? refuse_run(request, outcome_of(*mistake))
                               : exec_in_sandbox({name}, std::move(request)));
}

int stop_command(Arguments& arguments) {
  const Strings names = read_words(arguments, [&] { help_or_refuse(arguments, kStopHelp); });
  if (names.empty()) throw no_name("stop");
  int status = 0;
  for (const auto& name : names) status = std::max(status, report(stop_sandbox({name})));
  return status;
}

}  // namespace cordon::cli
