#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace cordon::verify {

// Patterns as in .gitignore: "**" stands for any folders, one without a "/" matches at any depth,
// one that matches a folder matches all that is in it, and "!" takes back what earlier ones match.
class Globs {
 public:
  explicit Globs(const Strings& patterns);
  bool matches(std::string_view path) const;

 private:
  struct Pattern {
    Strings parts;
    std::string literal;  // any path that matches holds this text
    bool negates;
  };
  std::vector<Pattern> patterns_;
};

// Returns the pattern that matches just this path.
std::string glob_for(std::string_view path);

}  // namespace cordon::verify
