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
  held_.append(buffer.data(), check(got, "read the requests"));
  ended_ = got == 0;
  if (number_ == 0 && (held_.starts_with("\xff\xfe") || held_.starts_with("\xfe\xff"))) {
    throw Refusal("the requests are in UTF-16", "JSON Lines are UTF-8: convert them with iconv");
  }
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
