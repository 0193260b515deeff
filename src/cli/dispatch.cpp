#include <array>

#include "backend/seatbelt/start.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"
#include "host/git/commit_recovery.hpp"
#include "workspace/commits/private_git.hpp"

namespace cordon::cli {
namespace {

int return_commits_command(Arguments& arguments) {
  const std::string workspace = arguments.word();
  return_abandoned_commits(workspace, arguments.word() == kAfterRun);
  return 0;
}

constexpr std::array kPortableCommands{
    Command{"run", run_command, "run one command in a sandbox"},
    Command{"verify", verify_command, "run a project's checks and give a verdict"},
    Command{"batch", batch_command, "run many commands, each in a sandbox of its own"},
    Command{"diff", diff_command, "show the changes that --changes kept"},
    Command{"apply", apply_command, "apply the changes that --changes kept"},
    Command{"fingerprint", fingerprint_command, "print a digest of a tree"},
    Command{"policy", policy_command, "print the resolved policy, or the steps that enforce it"},
    Command{"doctor", doctor_command, "what this host can enforce, and how to fix the rest"},
    Command{"conformance", conformance_command, "prove that a backend does what it declares"},
    Command{"state", state_command, "list or remove the homes that --state keeps"},
    Command{"cache", cache_command, "list or empty the cache of verify"},
    Command{"complete", complete_command, ""},
    Command{kReturnCommits, return_commits_command, ""},
    Command{kStarterCommand, [](Arguments& given) -> int { become_starter(given.word()); }, ""},
};

std::string usage(std::span<const Command> commands) {
  std::string text = "Usage: cordon COMMAND [OPTIONS]\n\n";
  for (const auto& [name, function, summary] : commands) {
    if (!summary.empty())
      text += concat("  ", name, std::string(14 - name.size(), ' '), summary, "\n");
  }
  return text + "\nSee cordon COMMAND --help, or man cordon.\n";
}

// Other users can read a command line, and so can a command whose backend shows the host's /proc.
void cover_proxy_logins(std::span<char*> words) {
  constexpr std::string_view kAttached = "--proxy=";
  std::string_view previous;
  for (char* word : words) {
    const std::string_view text = word;
    const size_t start = text.starts_with(kAttached) ? kAttached.size() : 0;
    const size_t end = text.rfind('@');
    if ((start != 0 || previous == "--proxy") && end != std::string_view::npos) {
      std::fill(word + start, word + end, '*');
    }
    previous = text;
  }
}

}  // namespace

int dispatch(std::span<const Command> own, int count, char** words) try {
  fill_standard_descriptors();
  const std::span<char*> given(words + 1, std::max(count, 1) - 1);
  Arguments arguments(Strings(given.begin(), given.end()));
  cover_proxy_logins(given);
  const std::string word = arguments.word();
  std::vector<Command> commands(kPortableCommands.begin(), kPortableCommands.end());
  commands.insert(commands.end(), own.begin(), own.end());
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    if (command.name == word) return command.function(arguments);
    if (!command.summary.empty()) names.push_back(command.name);
  }
  if (word == "--version" || word == "--help" || word == "-h" || word == "help") {
    write_all(STDOUT_FILENO, word == "--version" ? "cordon " CORDON_VERSION "\n" : usage(commands));
    return 0;
  }
  if (word.empty())
    throw Refusal("no command was given", "try: cordon run -- make test, or cordon --help");
  throw Refusal(concat("unknown command ", quote(word)),
                concat("the nearest is ", nearest(word, names), "; see cordon --help"));
} catch (const std::exception& error) {
  return report_error(error);
}

}  // namespace cordon::cli
