#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

// Diagnostics in bubblewrap's shape, which callers match on.
namespace cordon::bwrap {

inline constexpr int kFailed = 1;

// `what()` is the line, without "bwrap: ".
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& line) : std::runtime_error(line) {}
  Failure(std::string_view line, int code);
};

// Throws "<line>: <error text>" if a call failed.
template <typename Result>
Result must(Result result, std::string_view line) {
  if (result < 0) throw Failure(line, errno);
  return result;
}

void use_level_prefix();
void warn(std::string_view line);
void complain(std::string_view line);
// The line for any error. A refusal's has its fix.
std::string line_of(const std::exception& error);

}  // namespace cordon::bwrap
