// `cordon`: a plain run starts and ends here. Everything else is handed to cordon-helper.

#include <unistd.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "cli/commands.hpp"
#include "policy/write.hpp"
#include "runner/features.hpp"

int main(int count, char** argv) try {
  using namespace cordon;
  cli::fill_standard_descriptors();
  Strings words;
  try {
    Arguments arguments({argv + 1, argv + std::max(count, 1)});
    // A ceiling that comes through a pipe can be read only once, so the helper is the one to.
    const bool has_ceiling = std::any_of(
        argv, argv + count, [](std::string_view word) { return word.starts_with("--ceiling"); });
    if (arguments.word() == "run" && !has_ceiling) return cli::run_command(arguments);
    words.assign(argv, argv + count);
  } catch (const NeedsHelper& needs) {
    // A policy that came through a pipe cannot be read a second time.
    const int policy = memory_file(policy_text(needs.resolved)).release();
    check(fcntl(policy, F_SETFD, 0), "pass the policy on");
    words.assign(argv, argv + count);
    words.insert(words.begin() + 2, concat(cli::kHandedPolicy, "=", policy));
  }
  const std::string helper = libexec_program("cordon-helper");
  execv(helper.c_str(), c_strings(words).data());
  throw_errno("start", helper);
} catch (const std::exception& error) {
  return cordon::cli::report_error(error);
}
