// `cordon`: a plain run starts and ends here. Everything else is handed to cordon-helper.

#include <malloc.h>
#include <unistd.h>

#include <climits>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/program.hpp"
#include "cli/commands.hpp"
#include "runner/features.hpp"

int main(int count, char** argv) try {
  using namespace cordon;
  // Giving memory back on the way out would only delay the exit.
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  cli::fill_standard_descriptors();
  // A pipe can be read only once, so the helper has to be the one to.
  before_reading_a_stream = [] { throw NeedsHelper{}; };
  try {
    Arguments arguments({argv + 1, argv + std::max(count, 1)});
    if (arguments.word() == "run") return cli::run_command(arguments);
  } catch (const NeedsHelper&) {
    // Nothing has been done, so it starts from the same words.
  }
  const std::string helper = libexec_program("cordon-helper");
  execv(helper.c_str(), argv);
  throw_errno("start", helper);
} catch (const std::exception& error) {
  return cordon::cli::report_error(error);
}
