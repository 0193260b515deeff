#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cordon::verify {

inline constexpr size_t kMostOutput = size_t{64} << 10;

// The start and the end of a stream, in bounded memory.
class HeadAndTail {
 public:
  void add(std::string_view bytes);
  // Returns at most kMostOutput bytes. A line in the middle says how many were dropped.
  std::string text() const;
  uint64_t dropped() const;
  size_t size() const { return head_.size() + tail_.size(); }  // of what it holds now

 private:
  std::string head_, tail_;
  uint64_t total_ = 0;
};

// Returns the lines of a command's output, without colours or any other control code.
std::string plain_text(std::string_view output);

}  // namespace cordon::verify
