#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace cordon::verify {

// Patterns as in .gitignore: "**" stands for any folders, one without a "/" matches at any depth,
// and one that matches a folder matches all that is in it.
class Globs {
 public:
  explicit Globs(const Strings& patterns);
  bool matches(std::string_view path) const;

 private:
  std::vector<Strings> patterns_;
};

// The pattern that matches just this path.
std::string glob_for(std::string_view path);

}  // namespace cordon::verify
