#include "bwrap/failure.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon::bwrap {
namespace {

bool level_prefix = false;

void print(std::string_view level, std::string_view text) {
  const std::string line = concat(level_prefix ? level : "", "bwrap: ", printable(text), "\n");
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace

Failure::Failure(std::string_view line, int code) : Failure(concat(line, ": ", error_text(code))) {}

void use_level_prefix() { level_prefix = true; }
void warn(std::string_view line) { print("<4>", line); }
void complain(std::string_view line) { print("<3>", line); }

std::string line_of(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return refusal ? concat(error.what(), "; ", refusal->fix()) : error.what();
}

}  // namespace cordon::bwrap
