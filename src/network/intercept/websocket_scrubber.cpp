#include "network/intercept/websocket_scrubber.hpp"

namespace cordon {
namespace {

// The bits of a frame's first byte, and of its second.
constexpr uint8_t kFinalFrame = 0x80, kExtensionBits = 0x70, kControlFrame = 0x08;
constexpr uint8_t kMaskedFrame = 0x80, kLengthIn16Bits = 126, kLengthIn64Bits = 127;
constexpr size_t kMostWaitingFrames = 65'536;

}  // namespace

bool WebSocketScrubber::add(std::string_view bytes, std::string& out) {
  while (!bytes.empty()) {
    const size_t wanted =
        unread_ > 0 ? std::min<uint64_t>(unread_, bytes.size()) : size_of_start() - start_.size();
    const std::string_view piece = bytes.substr(0, wanted);
    bytes.remove_prefix(piece.size());
    if (unread_ > 0) {
      scrubber_.add(piece, scrubbed_);
      unread_ -= piece.size();
    } else if (start_.append(piece).size() == size_of_start() && !begin_frame()) {
      return false;
    }
    if (unread_ == 0 && std::exchange(ends_message_, false)) scrubber_.end(scrubbed_);
    send(out);
  }
  return true;
}

size_t WebSocketScrubber::size_of_start() const {
  if (start_.size() < 2) return 2;
  const auto length = static_cast<uint8_t>(start_[1]);
  if (length == kLengthIn16Bits) return 4;
  if (length == kLengthIn64Bits) return 10;
  return (start_[0] & kControlFrame) != 0 && length < kLengthIn16Bits ? 2 + length : 2;
}

bool WebSocketScrubber::begin_frame() {
  const auto kind = static_cast<uint8_t>(start_[0]), length = static_cast<uint8_t>(start_[1]);
  if ((kind & kExtensionBits) != 0 || (length & kMaskedFrame) != 0) return false;
  if ((kind & kControlFrame) != 0) {
    if (length >= kLengthIn16Bits) return false;
    std::string payload = start_.substr(2);
    gate_.mask(payload);
    start_.replace(2, kNotFound, payload);
  } else {
    unread_ = length < kLengthIn16Bits ? length : 0;
    for (const char byte : start_.substr(2)) unread_ = unread_ << 8 | static_cast<uint8_t>(byte);
    ends_message_ = (kind & kFinalFrame) != 0;
  }
  frames_.push_back({std::exchange(start_, {}), unread_});
  return frames_.size() <= kMostWaitingFrames;
}

void WebSocketScrubber::tick(std::string& out) {
  scrubber_.tick(scrubbed_);
  send(out);
}

void WebSocketScrubber::send(std::string& out) {
  std::string_view payloads = scrubbed_;
  for (; !frames_.empty(); frames_.pop_front()) {
    auto& [start, unsent] = frames_.front();
    const std::string_view piece = payloads.substr(0, std::min<uint64_t>(unsent, payloads.size()));
    out.append(std::exchange(start, {})).append(piece);
    payloads.remove_prefix(piece.size());
    unsent -= piece.size();
    if (unsent > 0) break;
  }
  scrubbed_.clear();
}

}  // namespace cordon
