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

// A kill may leave no file, but never a draft beside it.
void replace(const AtomicFile& file, const std::string& content) {
  file.vacate();
  file.commit(content);
}

class VerifyCommand {
 public:
  int run(Arguments& arguments) {
    read_options(arguments);
    for (Output& output : outputs_) attempt([&] { open(output); });
    VerifyReport report = mistake_ ? VerifyReport{mistake_} : verify::verify(request_);
    for (const Output& output : outputs_) {
      try {
        if (output.file) replace(*output.file, output.format(report));
      } catch (const SystemError& error) {
        report.problem = {Reason::kBackendFailed, concat(output.option, ": ", error.what())};
      }
    }
    verify::show_verdict(report);
    if (prints_) write_all(STDOUT_FILENO, report_json(report));
    return exit_status(report);
  }

 private:
  // Goes on after a mistake, so that the report still goes where it was asked for.
  template <typename Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const Refusal& refusal) {
      if (!mistake_) mistake_ = {Reason::kConfigError, concat(refusal.what(), "; ", refusal.fix())};
    }
  }

  void read_options(Arguments& arguments) {
    for (bool more = true; more;) {
      attempt([&] {
        if (arguments.next_option()) return take_option(arguments);
        more = mistake_ && arguments.skip_stray_word();
      });
    }
    request_.run.command = arguments.rest();
  }

  void take_option(Arguments& arguments) {
    const auto path = [&] { return path_from(current_folder(), arguments.value()); };
    if (take_shared_option(arguments, request_.run)) return;
    if (verify::take_setup_option(arguments, request_.setup_hosts)) return;
    if (arguments.is("--base")) {
      request_.base = arguments.value();
    } else if (arguments.is("--accept-tests")) {
      request_.accept_tests.push_back(arguments.value());
    } else if (arguments.is("--rev")) {
      request_.rev = arguments.value();
    } else if (arguments.is("--profile")) {
      request_.profile = arguments.value();
    } else if (arguments.is("--stage-timeout")) {
      request_.stage_timeout = parse_limit(LimitUnit::kMilliseconds, arguments.value());
    } else if (arguments.is("--json")) {
      prints_ = true;
    } else if (arguments.is("--report")) {
      outputs_.push_back({"--report", path(), verify::report_json});
    } else if (arguments.is("--junit")) {
      outputs_.push_back({"--junit", path(), verify::report_junit});
    } else if (arguments.is("--artifacts")) {
      request_.artifacts = path();
    } else if (arguments.is("--keep-output")) {
      request_.keep_output = true;
    } else {
      offer_help(arguments, concat(kVerifyHelp, kPolicyOptionsHelp));
      arguments.refuse_option();
    }
  }

  // Until the real report replaces it, the file holds no earlier run's pass.
  void open(Output& output) try {
    const AtomicFile& file =
        output.file.emplace(open_result_file(output.path, output.option, request_.run.policy));
    if (file.is_stream()) return;
    replace(file, output.format({verify::Problem{Reason::kCancelled,
                                                 "cordon was killed before it had a verdict"}}));
    request_.report_files.push_back(output.path);
  } catch (const SystemError& error) {
    throw Refusal(concat(output.option, ": ", error.what()), "name a file that you can write");
  }

  verify::VerifyOptions request_;
  std::list<Output> outputs_;
  bool prints_ = false;
  std::optional<verify::Problem> mistake_;
};

}  // namespace

int verify_command(Arguments& arguments) { return VerifyCommand().run(arguments); }

}  // namespace cordon::cli
