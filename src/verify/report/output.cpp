#include "verify/report/output.hpp"

#include "base/text.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kHead = kMostOutput / 2;
constexpr size_t kTail = kMostOutput / 2 - 64;  // leaves room for the note

}  // namespace

void HeadAndTail::add(std::string_view bytes) {
  total_ += bytes.size();
  const size_t room = std::min(kHead - head_.size(), bytes.size());
  head_.append(bytes.substr(0, room));
  tail_.append(bytes.substr(room));
  if (tail_.size() > 4 * kMostOutput) tail_.erase(0, tail_.size() - kTail);
}

uint64_t HeadAndTail::dropped() const { return total_ <= kMostOutput ? 0 : total_ - kHead - kTail; }

std::string HeadAndTail::text() const {
  if (dropped() == 0) return head_ + tail_;
  return concat(head_, "\n[cordon: ", dropped(), " bytes dropped]\n",
                tail_.substr(tail_.size() - kTail));
}

std::string plain_text(std::string_view output) {
  std::string text;
  while (!output.empty()) {
    const size_t end = std::min(output.find_first_of("\t\n\r\x1b"), output.size());
    text += printable(output.substr(0, end));
    output.remove_prefix(end);
    size_t taken = 1;
    if (output.starts_with("\x1b[")) {
      taken = std::min(output.find_first_not_of("0123456789;?", 2), output.size()) + 1;
    } else if (output.starts_with('\t')) {
      text += '\t';
    } else if (output.starts_with('\n') ||
               (output.starts_with('\r') && !output.starts_with("\r\n"))) {
      text += '\n';
    }
    output.remove_prefix(std::min(taken, output.size()));
  }
  return text;
}

}  // namespace cordon::verify
