#pragma once

#include <string>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/program.hpp"

namespace cordon {

struct GitFailed : Refusal {
  using Refusal::Refusal;
};

// Reads what a running git prints. Reading to the end throws GitFailed if git failed, and a signal
// can interrupt any wait. A returned view is valid until the next call.
class GitOutput {
 public:
  // `name` is for messages. `is_untrusted` says that it reads files of the workspace.
  GitOutput(HostCommand command, std::string name, bool is_untrusted);

  // Returns fewer bytes only at the end.
  std::string_view take(size_t bytes);
  // Includes the terminator if there is one, and is empty at the end.
  std::string_view take_until(char terminator);

 private:
  size_t held() const { return buffer_.size() - taken_; }
  bool read_more();
  void await_output() const;

  std::string name_;
  bool is_untrusted_;
  Fd output_, errors_;
  Process child_;
  std::string buffer_;
  size_t taken_ = 0;
};

}  // namespace cordon
