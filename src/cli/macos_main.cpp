// `cordon` on macOS: one program, with the commands that sandbox-exec can serve.

#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"

int main(int count, char** words) try {
  using namespace cordon;
  cli::fill_standard_descriptors();
  Arguments arguments({words + 1, words + std::max(count, 1)});
  const std::string word = arguments.word();
  if (word == "run") return cli::run_command(arguments);
  if (word == "policy") return cli::policy_command(arguments);
  if (word == "state") return cli::state_command(arguments);
  if (word != "--version") {
    throw Refusal("on macOS the commands are run, policy and state", "see cordon run --help");
  }
  write_all(STDOUT_FILENO, "cordon " CORDON_VERSION "\n");
  return 0;
} catch (const std::exception& error) {
  return cordon::cli::report_error(error);
}
