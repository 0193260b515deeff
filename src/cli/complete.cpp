// `cordon complete WORD...`, for the shells' completions. The last word is the one being typed.
// Commands and options are read from --help, so the two cannot disagree.

#include <set>

#include "base/file.hpp"
#include "base/program.hpp"
#include "cli/commands.hpp"
#include "host/resolve.hpp"
#include "policy/tables.hpp"

namespace cordon::cli {
namespace {

std::string help_of(Strings words) {
  words.insert(words.begin(), own_program());
  words.emplace_back("--help");
  return capture({.arguments = std::move(words)}).out;
}

Strings commands() {
  const std::string help = help_of({});
  Strings names;
  for (const auto line : split(help, '\n')) {
    if (line.starts_with("  ") && line[2] != ' ') names.emplace_back(split(line, ' ').at(0));
  }
  return names;
}

bool is_lowercase(std::string_view word) { return lowercase(word) == word; }

// Returns each option and the placeholders of its values, from lines like "  --a X, --b Y Z words".
std::map<std::string, Strings> options_in(std::string_view help) {
  std::map<std::string, Strings> options{{"--help", {}}};
  for (auto line : split(help, '\n')) {
    if (!line.starts_with("  --")) continue;
    Strings* values = nullptr;
    for (auto word : split(line.substr(0, line.find("  ", 2)), ' ')) {
      if (word.ends_with(',')) word.remove_suffix(1);
      if (word.starts_with("--")) {
        values = &options[std::string(word)];
      } else if (!is_lowercase(word) || word.find('|') != std::string_view::npos) {
        values->emplace_back(word);
      } else {
        break;
      }
    }
  }
  return options;
}

// Reads usage lines like "cordon state remove NAME".
Strings subcommands_in(std::string_view help, const std::string& command) {
  Strings names;
  for (const auto line : split(help.substr(0, help.find("\n\n")), '\n')) {
    const auto words = split(line, ' ');
    const auto at = std::find(words.begin(), words.end(), command);
    if (words.end() - at > 1 && std::islower(at[1][0]) != 0) names.emplace_back(at[1]);
  }
  return names;
}

// Returns nothing if the value is a path.
std::optional<Strings> values_for(const std::string& option, const std::string& placeholder) {
  Strings values;
  if (option == "--workspace-mode") return Strings{"write", "read", "copy", "none"};
  if (option == "--backend")
    return Strings{"native", "landlock", "docker", "podman", "sandbox-exec"};
  if (option == "--state") return list_folder(state_root(current_caller()));
  if (option.ends_with("-syscall")) {
    for (const auto& [name, calls] : tables::syscall_groups()) {
      values.emplace_back(name);
      for (const auto call : split(calls, ' ')) values.emplace_back(call);
    }
  } else if (option == "--env" || option == "--secret") {
    for (const auto entry : current_caller().environment) {
      values.emplace_back(entry.substr(0, entry.find('=')));
    }
  } else if (is_lowercase(placeholder)) {
    for (const auto choice : split(placeholder, '|')) values.emplace_back(choice);
  } else {
    for (const char* path : {"PATH", "FILE", "DIR", "SRC", "DEST"}) {
      if (placeholder.ends_with(path)) return std::nullopt;
    }
  }
  return values;
}

std::string offer(const std::optional<Strings>& candidates, const std::string& typed) {
  if (!candidates) return "files\n";
  std::string answer = "words\n";
  for (const auto& word : std::set(candidates->begin(), candidates->end())) {
    if (word.starts_with(typed)) answer += printable(word) + "\n";
  }
  return answer;
}

std::string complete(const Strings& words) {
  const size_t last = words.size() - 1;
  const std::string& typed = words[last];
  if (last == 0)
    return offer(typed.starts_with('-') ? Strings{"--help", "--version"} : commands(), typed);
  if (!contains(commands(), words[0])) return "words\n";
  const std::string help = help_of({words[0]});
  const auto options = options_in(help);
  const bool runs_command = help.substr(0, help.find('\n')).find("COMMAND") != std::string::npos;
  for (size_t i = 1; i < last; ++i) {
    if (words[i] == "--") return concat("command\n", i + 2, "\n");
    if (runs_command && !words[i].starts_with('-')) return concat("command\n", i + 1, "\n");
    const auto option = options.find(words[i]);
    if (option == options.end()) continue;
    const Strings& values = option->second;
    if (i + values.size() >= last) return offer(values_for(words[i], values[last - i - 1]), typed);
    i += values.size();
  }
  Strings names;
  if (typed.starts_with('-')) {
    for (const auto& option : options) names.push_back(option.first);
  } else if (runs_command) {
    return concat("command\n", last + 1, "\n");
  } else if (last == 1) {
    names = subcommands_in(help, words[0]);
  }
  return offer(names.empty() ? std::nullopt : std::optional(names), typed);
}

}  // namespace

int complete_command(Arguments& arguments) {
  const Strings words = arguments.rest();
  write_all(STDOUT_FILENO, complete(words.empty() ? Strings{""} : words));
  return 0;
}

}  // namespace cordon::cli
