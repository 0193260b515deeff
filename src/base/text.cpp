#include "base/text.hpp"

#include <charconv>
#include <numeric>

namespace cordon {
namespace {

struct Character {
  uint32_t point;
  size_t length;  // 0 for a byte that starts none
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return {};
  uint32_t point = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    point = point << 6 | (byte & 0x3f);
  }
  const uint32_t lowest = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  return {point, point < lowest || point > 0x10ffff || surrogate ? 0 : length};
}

// Returns the length of the printable character at the front of `text`, or 0.
size_t printable_length(std::string_view text) {
  const auto [point, length] = first_character(text);
  const bool controls = point < 0x20 || (point >= 0x7f && point < 0xa0);
  const bool reorders =
      (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return controls || reorders ? 0 : length;
}

void append_utf8(std::string& text, uint32_t point) {
  const unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const uint32_t lead = more == 0 ? 0 : 0xff80U >> more;
  text += static_cast<char>(lead | point >> (6 * more));
  for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
}

// A URL that was given to the wrong option may hold a password.
std::string without_url_password(std::string_view text) {
  const size_t scheme = text.find(":/");  // as a path, it has lost a slash
  const size_t colon = scheme == std::string_view::npos ? scheme : text.find(':', scheme + 1);
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos || colon > at || text.find('/', scheme + 3) < colon) {
    return std::string(text);
  }
  return concat(text.substr(0, colon + 1), "***", text.substr(at));
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string detail::concat_views(std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const auto part : parts) size += part.size();
  std::string result;
  result.reserve(size);
  for (const auto part : parts) result += part;
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string result;
  for (const auto& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (const char byte : bytes) {
    result += kDigits[(byte >> 4) & 0xf];
    result += kDigits[byte & 0xf];
  }
  return result;
}

std::optional<uint64_t> parse_unsigned(std::string_view digits) {
  uint64_t value = 0;
  const char* const last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

std::string utf8_from_utf16(std::string_view units, bool little) {
  const auto unit = [&](size_t at) -> uint32_t {
    if (at + 1 >= units.size()) return 0xd800;
    const auto byte = [&](size_t index) { return static_cast<uint8_t>(units[at + index]); };
    return little ? byte(1) << 8 | byte(0) : byte(0) << 8 | byte(1);
  };
  std::string text;
  for (size_t at = 0; at < units.size(); at += 2) {
    uint32_t point = unit(at);
    if ((point & 0xfc00) == 0xd800 && (unit(at + 2) & 0xfc00) == 0xdc00) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, point);
  }
  return text;
}

size_t utf8_length(std::string_view text) { return first_character(text).length; }

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    // Some CI runners act on "##[" anywhere in a line.
    const size_t length = text.starts_with("##[") ? 0 : printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += text[0] == '\n' ? "\\n" : "\\x" + hex(text.substr(0, 1));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 400;
  const std::string shown = without_url_password(text);
  return concat("'", printable(shown.substr(0, kLongest)), shown.size() > kLongest ? "...'" : "'");
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(word);
  }
  std::string result = "'";
  for (const char letter : word) result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result + "'";
}

std::string_view nearest(std::string_view word, const std::vector<std::string_view>& candidates) {
  const std::string folded = lowercase(word.substr(0, 64));
  const auto distance = [&](std::string_view other) { return edit_distance(folded, other); };
  const auto best = std::ranges::min_element(candidates, {}, distance);
  return best == candidates.end() ? std::string_view() : *best;
}

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace cordon
