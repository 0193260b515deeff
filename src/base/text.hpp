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

// The non-empty pieces between separators.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::string hex(std::string_view bytes);
std::optional<uint64_t> parse_unsigned(std::string_view digits);

// The length of the UTF-8 character at the front of `text`, which is not empty; 0 if it has none.
size_t utf8_length(std::string_view text);
// Escapes control characters and invalid UTF-8, so that the text is one inert line in a terminal
// or a CI log.
std::string printable(std::string_view text);
// Printable, in single quotes, and cut short if it is very long. For messages.
std::string quote(std::string_view text);
// One word for a POSIX shell. For commands that a message suggests.
std::string shell_quote(std::string_view word);

// The candidate with the smallest edit distance.
std::string_view nearest(std::string_view word, const std::vector<std::string_view>& candidates);

// A null-terminated array for execve. It borrows from `strings`.
std::vector<char*> c_strings(const Strings& strings);

}  // namespace cordon
