#include "base/units.hpp"

#include <array>
#include <chrono>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

struct Unit {
  std::string_view name;
  uint64_t factor;
};

constexpr std::array<Unit, 4> kSizes{
    {{"T", 1ULL << 40}, {"G", 1ULL << 30}, {"M", 1ULL << 20}, {"K", 1ULL << 10}}};
constexpr std::array<Unit, 5> kTimes{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};
constexpr std::string_view kNumber = "0123456789.";
constexpr uint64_t kLargest = 1ULL << 53;  // exact in every JSON reader

// A decimal number times `factor`, rounded down.
std::optional<uint64_t> scale(std::string_view number, uint64_t factor) {
  const size_t point = std::min(number.find('.'), number.size());
  const std::string_view fraction = number.substr(std::min(point + 1, number.size()));
  const auto digits = parse_unsigned(concat(number.substr(0, point), fraction));
  if (!digits || fraction.size() > 18) return std::nullopt;
  unsigned __int128 value = static_cast<unsigned __int128>(*digits) * factor;
  for (size_t i = 0; i < fraction.size(); ++i) value /= 10;
  if (value > kLargest) return std::nullopt;
  return static_cast<uint64_t>(value);
}

std::string_view take_front(std::string_view& text, size_t length) {
  const std::string_view front = text.substr(0, length);
  text.remove_prefix(front.size());
  return trim(front);
}

template <size_t Count>
std::string largest_unit(uint64_t value, const std::array<Unit, Count>& units) {
  for (const auto& [name, factor] : units) {
    if (value >= factor && value % factor == 0) return concat(value / factor, name);
  }
  return concat(value);
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::string_view number = take_front(rest, rest.find_first_not_of(kNumber));
  const std::string suffix = lowercase(trim(rest));
  std::optional<uint64_t> bytes;
  if ((suffix.empty() || suffix == "b") && parse_unsigned(number)) bytes = scale(number, 1);
  for (const auto& [name, factor] : kSizes) {
    const std::string unit = lowercase(name);
    if (suffix == unit || suffix == unit + "b" || suffix == unit + "ib" || suffix == unit + "i") {
      bytes = scale(number, factor);
    }
  }
  if (!bytes) {
    throw Refusal(concat(quote(text), " is not a size"), "write it like 512M, 1.5G or 4096");
  }
  return *bytes;
}

uint64_t parse_duration(std::string_view text) {
  const std::string folded = lowercase(trim(text));
  std::string_view rest = folded;
  if (const auto seconds = scale(rest, 1000)) return *seconds;
  uint64_t total = 0;
  do {
    const std::string_view number = take_front(rest, rest.find_first_not_of(kNumber));
    const std::string_view suffix = take_front(rest, rest.find_first_of(kNumber));
    const auto* unit = std::ranges::find(kTimes, suffix, &Unit::name);
    const auto part = unit == kTimes.end() ? std::nullopt : scale(number, unit->factor);
    if (!part || *part > kLargest - total) {
      throw Refusal(concat(quote(text), " is not a time"),
                    "write it like 500ms, 90s, 10m or 1h30m");
    }
    total += *part;
  } while (!rest.empty());
  return total;
}

uint64_t parse_millis(std::string_view text) {
  if (const auto value = scale(trim(text), 1000)) return *value;
  throw Refusal(concat(quote(text), " is not a number"), "write it like 2 or 0.5");
}

std::string format_size(uint64_t bytes) { return largest_unit(bytes, kSizes); }

std::string format_duration(uint64_t milliseconds) { return largest_unit(milliseconds, kTimes); }

std::string format_millis(uint64_t thousandths) {
  std::string text = concat(thousandths / 1000, ".", concat(1000 + thousandths % 1000).substr(1));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

uint64_t monotonic_ms() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace cordon
