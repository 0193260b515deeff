// `cordon-helper`: every command, with the libraries that a plain run should not pay for.

#include <array>

#include "backend/container_init.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"
#include "cli/proof.hpp"

namespace cordon::cli {
namespace {

struct Command {
  std::string_view name;
  int (*function)(Arguments&);
  std::string_view summary;  // empty for one that only Cordon itself calls
};

constexpr std::array kCommands{
    Command{"run", run_command, "run one command in a sandbox"},
    Command{"verify", verify_command, "run a project's checks and give a verdict"},
    Command{"batch", batch_command, "run many commands, each in a sandbox that is already warm"},
    Command{"serve-pool", serve_pool_command, ""},
    Command{"diff", diff_command, "show the changes that --changes kept"},
    Command{"apply", apply_command, "apply the changes that --changes kept"},
    Command{"fingerprint", fingerprint_command, "print a digest of a tree"},
    Command{"policy", policy_command, "print the resolved policy, or the steps that enforce it"},
    Command{"image", image_command, "import, list or remove the images that --image runs"},
    Command{"container-init", [](Arguments&) -> int { become_container_init(); }, ""},
    Command{"doctor", doctor_command, "what this host can enforce, and how to fix the rest"},
    Command{"conformance", conformance_command, "prove that a backend does what it declares"},
    Command{"state", state_command, "list or remove the homes that --state keeps"},
    Command{"complete", complete_command, ""},
};

std::string usage() {
  std::string text = "Usage: cordon COMMAND [OPTIONS]\n\n";
  for (const auto& [name, function, summary] : kCommands) {
    if (!summary.empty())
      text += concat("  ", name, std::string(14 - name.size(), ' '), summary, "\n");
  }
  return text + "\nSee cordon COMMAND --help, or man cordon.\n";
}

int dispatch(Arguments& arguments) {
  const std::string word = arguments.word();
  std::vector<std::string_view> names;
  for (const Command& command : kCommands) {
    if (command.name == word) return command.function(arguments);
    if (!command.summary.empty()) names.push_back(command.name);
  }
  if (word == "--version" || word == "--help" || word == "-h" || word == "help") {
    write_all(STDOUT_FILENO, word == "--version" ? "cordon " CORDON_VERSION "\n" : usage());
    return 0;
  }
  if (word.empty())
    throw Refusal("no command was given", "try: cordon run -- make test, or cordon --help");
  throw Refusal(concat("unknown command ", quote(word)),
                concat("the nearest is ", nearest(word, names), "; see cordon --help"));
}

}  // namespace
}  // namespace cordon::cli

int main(int count, char** words) try {
  cordon::cli::fill_standard_descriptors();
  cordon::Arguments arguments({words + 1, words + std::max(count, 1)});
  return cordon::cli::dispatch(arguments);
} catch (const std::exception& error) {
  return cordon::cli::report_error(error);
}
