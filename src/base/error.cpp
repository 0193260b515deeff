#include "base/error.hpp"

#include <system_error>

#include "base/text.hpp"

namespace cordon {

SystemError::SystemError(std::string_view action, int code)
    : std::runtime_error(concat("cannot ", action, ": ", error_text(code))), code_(code) {}

std::string message_of(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return refusal ? concat(error.what(), "; ", refusal->fix()) : error.what();
}

std::string error_text(int code) { return std::generic_category().message(code); }

void throw_errno(std::string_view action, std::string_view subject) {
  const int code = errno;
  throw SystemError(subject.empty() ? std::string(action) : concat(action, " ", quote(subject)),
                    code);
}

}  // namespace cordon
