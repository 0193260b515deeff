#include "base/base64.hpp"

#include <algorithm>
#include <cstdint>

namespace cordon {

constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string base64(std::string_view bytes) {
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) group |= static_cast<uint8_t>(bytes[at + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i)
      text += i <= count ? kBase64Digits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes;
  uint32_t held = 0, bits = 0;
  for (const char letter : text.substr(0, text.find_last_not_of("=\r\n") + 1)) {
    if (letter == '\r' || letter == '\n') continue;
    const size_t digit = kBase64Digits.find(letter);
    if (digit == std::string_view::npos) return std::nullopt;
    held = held << 6 | digit;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(held >> bits);
  }
  return bits == 6 ? std::nullopt : std::optional(std::move(bytes));
}

}  // namespace cordon
