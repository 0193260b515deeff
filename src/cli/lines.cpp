#include "cli/lines.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"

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

// PowerShell writes UTF-16, whose code units JSON can carry as escapes.
void LineReader::decode() {
  if (encoding_ == kBytes) held_ += std::exchange(unread_, {});
  for (size_t at = 0; at + 1 < unread_.size(); at += 2) {
    if (encoding_ == kLittle16) std::swap(unread_[at], unread_[at + 1]);
    const std::string_view unit(&unread_[at], 2);
    held_ += unit[0] == 0 && (unit[1] & 0x80) == 0 ? std::string(1, unit[1]) : "\\u" + hex(unit);
  }
  unread_.erase(0, unread_.size() / 2 * 2);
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
