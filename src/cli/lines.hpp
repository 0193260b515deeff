#pragma once

#include <optional>
#include <string>

namespace cordon::cli {

// Splits a stream into lines, in bounded memory.
class LineReader {
 public:
  explicit LineReader(int fd) : fd_(fd) {}

  // One read. Call it when the descriptor is ready and next() has nothing.
  void fill();
  // A line past kLargestInput comes once, cut just past that length.
  std::optional<std::string> next();
  bool at_end() const { return ended_; }
  size_t number() const { return number_; }

 private:
  void decode();

  int fd_;
  enum { kUnknown, kBytes, kLittle16, kBig16 } encoding_ = kUnknown;
  std::string unread_, held_;
  size_t start_ = 0, searched_ = 0, number_ = 0;
  bool skipping_ = false, ended_ = false;
};

}  // namespace cordon::cli
