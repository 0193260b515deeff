#pragma once

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

// Diagnostics have bubblewrap's words, because callers match on them.
namespace cordon::bwrap {

inline constexpr int kFailed = 1;

// `what()` is the line, without "bwrap: ".
struct Failure : std::runtime_error {
  explicit Failure(const std::string& line) : std::runtime_error(line) {}
  Failure(std::string_view line, int code) : Failure(concat(line, ": ", error_text(code))) {}
};

// Throws "<line>: <error text>" if a call failed.
template <typename Result>
Result must(Result result, std::string_view line) {
  if (result < 0) throw Failure(line, errno);
  return result;
}

// Does the same for work that throws a SystemError.
template <typename Work>
auto must_do(std::string_view line, Work work) try {
  return work();
} catch (const SystemError& error) {
  throw Failure(line, error.code());
}

inline bool shows_syslog_level = false;
inline void complain(std::string_view text, std::string_view level = "<3>") {
  const std::string line =
      concat(shows_syslog_level ? level : "", "bwrap: ", printable(text), "\n");
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace cordon::bwrap
