#pragma once

#include <string>
#include <string_view>

#include "policy/policy.hpp"

namespace cordon {

// A command line, read from the front. "--name value" and "--name=value" mean the same.
class Arguments {
 public:
  explicit Arguments(Strings words) : words_(std::move(words)) {}

  // Moves to the next option. Returns false at the end, at any other word, or after "--".
  bool next_option();
  std::string_view option() const { return option_; }
  // Tells whether the current option is `name`, and keeps the name for refuse_option() to suggest.
  bool is(std::string_view name);
  // Takes a value of the current option.
  std::string value();
  [[noreturn]] void refuse_option() const;

  // Skips what may be the value of an unknown option: any word that comes before a "--".
  bool skip_stray_word();
  // Takes the next word that is no option, such as a subcommand. Returns "" at the end.
  std::string word();
  // Takes all that is left.
  Strings rest();
  bool at_end() const { return next_ == words_.size(); }

 private:
  const Strings words_;
  size_t next_ = 0;
  std::string option_;
  std::optional<std::string> attached_;  // what followed its "="
  bool past_options_ = false;
  std::vector<std::string_view> tried_;
};

// Makes a path that was typed in `folder` absolute. If `folder` is empty, it refuses a relative
// one.
std::string path_from(std::string_view folder, std::string_view text);

// Applies the current option if it is a field of the policy. Relative paths are from `folder`.
bool take_policy_option(Arguments& arguments, Policy& policy, std::string_view folder);
// Applies options that Cordon has made up itself, whose paths are absolute.
void add_policy_options(const Strings& words, Policy& policy);

}  // namespace cordon
