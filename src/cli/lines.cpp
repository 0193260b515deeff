#include "cli/lines.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/utf16.hpp"

namespace cordon::cli {

void LineReader::fill() {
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

// PowerShell writes UTF-16. A read may end within a character, whose start then waits for the rest.
void LineReader::decode() {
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

std::optional<std::string> LineReader::next() {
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

}  // namespace cordon::cli
