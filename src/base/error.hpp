#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace cordon {

// Bad usage, a bad policy, or a host that cannot enforce it. `what()` is the cause.
class Refusal : public std::runtime_error {
 public:
  Refusal(const std::string& cause, std::string fix)
      : std::runtime_error(cause), fix_(std::move(fix)) {}
  const std::string& fix() const { return fix_; }

 private:
  std::string fix_;
};

// A system call failed. `what()` reads "cannot <action>: <error text>".
class SystemError : public std::runtime_error {
 public:
  explicit SystemError(std::string_view action, int code = errno);
  int code() const { return code_; }

 private:
  int code_;
};

// Returns `what()`, followed by the fix if the error is a Refusal.
std::string message_of(const std::exception& error);
std::string error_text(int code);
[[noreturn]] void throw_errno(std::string_view action, std::string_view subject = {});

// Returns a system call's result, or throws. The message is only built on failure.
template <typename Result>
Result check(Result result, std::string_view action, std::string_view subject = {}) {
  if (result < 0) throw_errno(action, subject);
  return result;
}

// Repeats a call that a signal interrupted.
template <typename Call>
auto retry(Call call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace cordon
