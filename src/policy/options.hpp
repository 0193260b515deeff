#pragma once

#include <span>
#include <string>
#include <string_view>

#include "policy/policy.hpp"

namespace cordon {

// A command line, read from the front. "--name value" and "--name=value" mean the same.
class Arguments {
 public:
  explicit Arguments(std::span<char* const> words) : words_(words) {}

  // Moves to the next option. False at the end, at the first other word, or after "--".
  bool next_option();
  std::string_view option() const { return option_; }
  // Whether the current option is `name`. Remembers the name for refuse_option's suggestion.
  bool is(std::string_view name);
  // Takes a value of the current option.
  std::string value();
  [[noreturn]] void refuse_option() const;

  // Skips what may be the value of an unknown option: any word that comes before a "--".
  bool skip_stray_word();
  // Takes the next word that is no option, such as a subcommand. Empty at the end.
  std::string word();
  // Takes all that is left.
  Strings rest();

 private:
  std::span<char* const> words_;
  std::string_view option_;
  const char* attached_ = nullptr;
  bool past_options_ = false;
  std::vector<std::string_view> tried_;
};

// A path that was typed in `folder`, which is empty if it has no path. A relative one is then
// refused.
std::string path_from(std::string_view folder, std::string_view text);

// Applies the current option if it is a field of the policy. Relative paths are from `folder`.
bool take_policy_option(Arguments& arguments, Policy& policy, std::string_view folder);

}  // namespace cordon
