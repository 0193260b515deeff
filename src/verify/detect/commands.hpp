#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// Reads the commands that a project has written down, far enough to tell what they start.
namespace cordon::verify {

struct ShellLine {
  std::vector<Strings> commands;  // the words of each, without their quotes
  // Only "&&" joins the commands, and there is no redirection, substitution or comment. So each
  // failure is the line's, and a word that is added to the line goes to the last command.
  bool is_plain = true;
};
ShellLine parse_shell_line(std::string_view line);

// Drops variables and the programs that only start another, such as `npx` or `coverage run`.
// `python -m NAME` becomes `NAME`, and a tool's path its name.
Strings without_wrappers(Strings words);

// Returns the words quoted for a shell, each after a space.
std::string as_arguments(const Strings& words);

}  // namespace cordon::verify
