#include "verify/results/runner_call.hpp"

#include "base/path.hpp"
#include "verify/results/json_values.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

// Returns no words unless the shell would run just one program, with nothing to substitute.
Strings simple_words(std::string_view command) {
  Strings words;
  char open_quote = 0;
  bool is_in_word = false;
  for (const char letter : trim(command)) {
    const std::string_view special = open_quote == '\''  ? ""
                                     : open_quote == '"' ? "$`\\"
                                                         : "$`\\;&|<>(){}#\n";
    if (contains(special, letter)) return {};
    const bool is_space = open_quote == 0 && (letter == ' ' || letter == '\t');
    if (!is_space && !is_in_word) words.emplace_back();
    is_in_word = !is_space;
    if (open_quote == 0 ? letter == '\'' || letter == '"' : letter == open_quote) {
      open_quote = open_quote == 0 ? letter : '\0';
    } else if (!is_space) {
      words.back() += letter;
    }
  }
  return open_quote == 0 ? words : Strings();
}

// Drops the variables and launchers before the program, and the folder that it is installed in.
Strings from_program_on(Strings words) {
  const auto program = std::ranges::find_if(
      words, [](const auto& word) { return !has(word, "=") && word != "npx" && word != "exec"; });
  words.erase(words.begin(), program);
  if (words.empty()) return words;
  std::string& name = words.front();
  if (has(name, "/") && !before_last(name, "/").ends_with("bin")) return {};  // the project's own
  name = std::string(base_name(name));
  if (name.starts_with("python3")) name = "python";
  return words;
}

// Returns the script that the words start, if they start one of package.json and nothing else.
std::optional<std::string> package_script(const Strings& words, const ReadProjectFile& read) {
  if (words.size() < 2 || !contains(split("npm pnpm yarn bun", ' '), words[0])) return std::nullopt;
  const bool says_run = words[1] == "run" && words.size() > 2;
  if (!says_run && (words[1] != "test" || words[0] == "bun")) return std::nullopt;
  const std::string& name = words[says_run ? 2 : 1];
  std::string script;
  visit_json(read("package.json"), {[&](std::string_view place, std::string_view text) {
               if (skip(place, "/scripts/") && place == name) script = text;
             }});
  return script;
}

const Runner* plainly_called(const Strings& words) {
  for (const Runner& runner : all_runners()) {
    const auto options = split(runner.plain_options, ' ');
    const auto is_plain = [&](const std::string& word) {
      return word.starts_with('-') ? contains(options, before(word, "="))
                                   : runner.name != "vitest" || word == "run" || has(word, "/");
    };
    for (const auto call : split(runner.calls, ',')) {
      const auto start = split(call, ' ');
      if (words.size() >= start.size() && std::equal(start.begin(), start.end(), words.begin()) &&
          std::all_of(words.begin() + std::ssize(start), words.end(), is_plain)) {
        return &runner;
      }
    }
  }
  return nullptr;
}

bool has_option(std::string_view text, std::string_view option) {
  const auto is_edge = [&](size_t at) {
    return at >= text.size() ||
           (std::isalnum(static_cast<unsigned char>(text[at])) == 0 && text[at] != '-');
  };
  for (size_t at = 0; (at = text.find(option, at)) != kNotFound; ++at) {
    if (is_edge(at - 1) && is_edge(at + option.size())) return true;
  }
  return false;
}

}  // namespace

RunnerCall find_runner_call(const Stage& stage, std::string_view variables,
                            const ReadProjectFile& read) {
  RunnerCall call{find_runner(stage.runner), stage.takes_arguments};
  if (stage.patterns.is_detected && !call.runner) return {};
  Strings words = from_program_on(stage.command.empty() ? simple_words(stage.run) : stage.command);
  const auto script = package_script(words, read);
  if (!call.runner) {
    if (script && (words[0] != "npm" || words.size() > (words[1] == "run" ? 3U : 2U))) return {};
    if (script) words = from_program_on(simple_words(*script));
    call = {plainly_called(words), true, script.has_value()};
    if (!call.runner) return {};
    // Cargo's option is not needed for its results, and would change how far the command goes.
    if (call.runner->name == "cargo") call.takes_arguments = false;
  }
  const std::string command = concat(stage.run, " ", script.value_or(""));
  // What follows "--" is no longer an option, or is meant for another program.
  if (has(script.value_or(stage.run), " -- ")) call.takes_arguments = false;
  if (call.runner->name == "zig" && !has(command, "zig build")) call.takes_arguments = false;
  call.is_verbose = has_option(command, "-v");

  std::string settings;
  for (const auto name : split(call.runner->settings_files, ' ')) settings += read(name);
  for (const auto option : split(call.runner->own_options, ' ')) {
    // A settings file may spell an option without its dashes, or in the plural. Such an option is
    // simply overridden in a detected stage, where nothing waits for the project's own report.
    const bool is_set = option.starts_with("--")
                            ? !stage.patterns.is_detected && has(settings, option.substr(2))
                            : has(settings, option);
    // A short option in a variable is most likely for another program.
    call.has_own_options |= is_set || has_option(command, option) ||
                            (option.size() > 2 && has_option(variables, option));
  }
  return call;
}

}  // namespace cordon::verify
