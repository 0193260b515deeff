#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace cordon {

using Strings = std::vector<std::string>;
inline constexpr size_t kNotFound = std::string_view::npos;

namespace detail {
std::string concat_views(std::initializer_list<std::string_view> parts);

template <typename Part>
auto as_text(const Part& part) {
  static_assert(!std::is_same_v<Part, char>, "pass a string, not a char");
  if constexpr (std::is_integral_v<Part>) {
    return std::to_string(part);
  } else {
    return std::string_view(part);
  }
}
}  // namespace detail

// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  return detail::concat_views({detail::as_text(parts)...});
}

template <typename Range, typename Value>
bool contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

// Returns the non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::string hex(std::string_view bytes);
std::optional<uint64_t> parse_unsigned(std::string_view digits);

// Returns the length of the first UTF-8 character, or 0 if it is invalid. `text` is not empty.
size_t utf8_length(std::string_view text);
// Half a pair, or half a unit, becomes invalid UTF-8.
std::string utf8_from_utf16(std::string_view units, bool little);
// Escapes control characters and invalid UTF-8, so that the text is one inert line in a terminal
// or a CI log.
std::string printable(std::string_view text);
// Makes text printable for a message, puts it in single quotes, and cuts it if it is very long.
std::string quote(std::string_view text);
// Quotes one word for a POSIX shell, for commands that a message suggests.
std::string shell_quote(std::string_view word);

// Returns the candidate with the smallest edit distance.
std::string_view nearest(std::string_view word, const std::vector<std::string_view>& candidates);

// Returns a null-terminated array for execve. It borrows from `strings`.
std::vector<char*> c_strings(const Strings& strings);

}  // namespace cordon
