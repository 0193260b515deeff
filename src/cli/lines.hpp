#pragma once

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon::cli {

// Splits a stream into lines, in bounded memory.
class LineReader {
 public:
  explicit LineReader(int fd) : fd_(fd) {}

  // Reads once. Call it when the descriptor is ready and next() has nothing.
  void fill() {
    held_.erase(0, start_);
    searched_ -= std::exchange(start_, 0);
    std::array<char, 65536> buffer;
    const ssize_t got = read(fd_, buffer.data(), buffer.size());
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    unread_.append(buffer.data(), check(got, "read the requests"));
    ended_ = got == 0;
    if (encoding_ == kUnknown) {
      if (unread_.size() < 2 && !ended_) return;
      encoding_ = unread_.starts_with("\xff\xfe")   ? kLittle16
                  : unread_.starts_with("\xfe\xff") ? kBig16
                                                    : kBytes;
      if (encoding_ != kBytes) unread_.erase(0, 2);
    }
    decode();
  }

  // A line past kLargestInput comes once, cut just past that length.
  std::optional<std::string> next() {
    while (start_ < held_.size()) {
      const size_t end = std::min(held_.find('\n', searched_), held_.size());
      const bool is_whole = end < held_.size() || ended_;
      searched_ = end;
      if (!is_whole && !skipping_ && end - start_ <= kLargestInput) break;
      const size_t start = start_;
      searched_ = start_ = std::min(end + 1, held_.size());
      if (std::exchange(skipping_, !is_whole)) continue;
      ++number_;
      return held_.substr(start, end - start);
    }
    return std::nullopt;
  }

  bool at_end() const { return ended_; }
  size_t number() const { return number_; }

 private:
  // PowerShell writes UTF-16. A read may end within a character, whose start then waits for the
  // rest.
  void decode() {
    size_t size = unread_.size();
    if (encoding_ == kBytes) {
      held_ += unread_;
    } else {
      const bool little = encoding_ == kLittle16;
      if (!ended_) size -= size % 2;
      if (!ended_ && size > 0 && (unread_[size - (little ? 1 : 2)] & 0xfc) == 0xd8) size -= 2;
      held_ += utf8_from_utf16(std::string_view(unread_).substr(0, size), little);
    }
    unread_.erase(0, size);
  }

  int fd_;
  enum { kUnknown, kBytes, kLittle16, kBig16 } encoding_ = kUnknown;
  std::string unread_, held_;
  size_t start_ = 0, searched_ = 0, number_ = 0;
  bool skipping_ = false, ended_ = false;
};

}  // namespace cordon::cli
