#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "cli/commands.hpp"
#include "host/resolve.hpp"
#include "policy/values.hpp"

namespace cordon::cli {

int state_command(Arguments& arguments) {
  constexpr std::string_view kHelp =
      "Usage: cordon state list\n       cordon state remove NAME\n\n"
      "Lists or removes the homes that --state keeps.\n";
  if (arguments.next_option()) help_or_refuse(arguments, kHelp);
  const Strings words = arguments.rest();
  const std::string root = state_root(current_caller());
  if (words == Strings{"list"}) {
    Strings names = list_folder(root);
    std::sort(names.begin(), names.end());
    for (const auto& name : names) write_all(STDOUT_FILENO, printable(name) + "\n");
    return 0;
  }
  if (words.size() != 2 || words[0] != "remove") {
    throw Refusal("state takes 'list' or 'remove NAME'", "see cordon state --help");
  }
  const std::string home = join_path(root, parse_state_name(words[1]));
  if (!path_exists(home)) {
    throw Refusal(concat("there is no state named ", quote(words[1])), "see cordon state list");
  }
  remove_tree(home);
  return 0;
}

}  // namespace cordon::cli
