#include "verify/verify.hpp"

#include <list>

#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"
#include "policy/values.hpp"
#include "runner/receipt_file.hpp"
#include "verify/report/progress.hpp"

namespace cordon::cli {
namespace {

using verify::Reason;
using verify::VerifyReport;

constexpr std::string_view kVerifyHelp = R"(Usage: cordon verify [OPTIONS] [-- COMMAND [ARG...]]

Runs a project's checks on a copy of it, in a sandbox, and gives a verdict: pass (exit 0), fail (1)
or not_run (2). The checks are COMMAND, else those of cordon.json, else those that it detects.
The limits default to 2G of memory, 2 CPUs, 256 processes and 30m in all.

  --base REV                take the checks and the tests from this revision
  --accept-tests GLOB       changed tests that you have reviewed
  --rev REV                 verify this commit, not the working tree
  --profile NAME            a profile of cordon.json
  --skip STAGE              leave this stage out
  --retries N               run a stage that fails again, to tell flaky from broken
  --no-cache                neither use nor keep setup, builds and the base's results
  --stage-timeout TIME      default: 10m
  --setup-allow HOST[:PORT] a way out, for setup only
  --setup-allow-private HOST:PORT       the same, for a name with a private address
  --setup-policy NAME|FILE  the same, for the hosts of a policy such as npm or pypi
  --json                    print the report
  --report FILE, --junit FILE           write it as JSON, or as JUnit XML
  --artifacts DIR           keep the artifacts here
  --keep-output             keep the stages' output although there is a --secret
)";

struct Output {
  std::string option, path;
  std::string (*format)(const VerifyReport&);
  std::optional<AtomicFile> file;
};

uint64_t parse_retries(std::string_view text) {
  constexpr uint64_t kMostRetries = 100;
  const auto count = parse_unsigned(text);
  if (count && *count <= kMostRetries) return *count;
  throw Refusal(concat("--retries: ", quote(text), " is not a count"),
                concat("write 0 to ", kMostRetries));
}

// A kill may leave no file, but never a draft beside it.
void replace(const AtomicFile& file, const std::string& content) {
  file.vacate();
  file.commit(content);
}

// Until the real report replaces it, the file holds no earlier run's pass.
void open_output(Output& output, verify::VerifyOptions& request) try {
  const AtomicFile& file =
      output.file.emplace(open_result_file(output.path, output.option, request.run.policy));
  if (file.is_stream()) return;
  replace(file, output.format({verify::Problem{Reason::kCancelled,
                                               "cordon was killed before it had a verdict"}}));
  request.report_files.push_back(output.path);
} catch (const SystemError& error) {
  throw Refusal(concat(output.option, ": ", error.what()), "name a file that you can write");
}

}  // namespace

int verify_command(Arguments& arguments) {
  verify::VerifyOptions request;
  std::list<Output> outputs;
  bool prints = false;
  const auto take_option = [&] {
    const auto path = [&] { return path_from(current_folder(), arguments.value()); };
    if (take_shared_option(arguments, request.run)) return;
    if (verify::take_setup_option(arguments, request.setup_hosts)) return;
    if (arguments.is("--base")) {
      request.base = arguments.value();
    } else if (arguments.is("--accept-tests")) {
      request.accept_tests.push_back(arguments.value());
    } else if (arguments.is("--rev")) {
      request.rev = arguments.value();
    } else if (arguments.is("--profile")) {
      request.profile = arguments.value();
    } else if (arguments.is("--skip")) {
      request.skip.push_back(arguments.value());
    } else if (arguments.is("--retries")) {
      request.retries = parse_retries(arguments.value());
    } else if (arguments.is("--no-cache")) {
      request.use_cache = false;
    } else if (arguments.is("--stage-timeout")) {
      request.stage_timeout = parse_limit(LimitUnit::kMilliseconds, arguments.value());
    } else if (arguments.is("--json")) {
      prints = true;
    } else if (arguments.is("--report")) {
      outputs.push_back({"--report", path(), verify::report_json});
    } else if (arguments.is("--junit")) {
      outputs.push_back({"--junit", path(), verify::report_junit});
    } else if (arguments.is("--artifacts")) {
      request.artifacts = path();
    } else if (arguments.is("--keep-output")) {
      request.keep_output = true;
    } else {
      help_or_refuse(arguments, concat(kVerifyHelp, kPolicyOptionsHelp));
    }
  };
  auto mistake = read_past_mistakes(arguments, take_option);
  request.run.command = arguments.rest();
  for (Output& output : outputs) {
    try {
      open_output(output, request);
    } catch (const Refusal& refusal) {
      if (!mistake) mistake = refusal;
    }
  }
  VerifyReport report =
      mistake ? VerifyReport{verify::Problem{Reason::kConfigError, message_of(*mistake)}}
              : verify::verify(request);
  for (const Output& output : outputs) {
    try {
      if (output.file) replace(*output.file, output.format(report));
    } catch (const SystemError& error) {
      report.problem = {Reason::kBackendFailed, concat(output.option, ": ", error.what())};
    }
  }
  verify::show_verdict(report);
  if (prints) write_all(STDOUT_FILENO, report_json(report));
  return exit_status(report);
}

}  // namespace cordon::cli
