#include "verify/report/canonical_json.hpp"

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

namespace cordon::verify {
namespace {

// As ECMAScript writes it: the shortest digits, with an exponent only outside [1e-6, 1e21).
std::string number_text(double number) {
  if (number == 0) return "0";
  if (number < 0) return "-" + number_text(-number);
  std::array<char, 32> buffer{};
  std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::scientific);
  const std::string text = buffer.data();
  const std::string mantissa = text.substr(0, text.find('e'));
  const int exponent = std::stoi(text.substr(mantissa.size() + 1));
  if (exponent < -6 || exponent >= 21) return concat(mantissa, exponent < 0 ? "e" : "e+", exponent);
  std::string digits = mantissa;
  std::erase(digits, '.');
  if (exponent < 0) return concat("0.", std::string(-exponent - 1, '0'), digits);
  const size_t whole = exponent + 1;
  return digits.size() <= whole ? digits.append(whole - digits.size(), '0')
                                : digits.insert(whole, ".");
}

// UTF-8 sorts as UTF-16 does, but that there U+E000 to U+FFFF come after the surrogate pairs.
bool before_in_utf16(std::string_view left, std::string_view right) {
  const auto rank = [](uint8_t byte) { return byte == 0xee || byte == 0xef ? byte + 0x10 : byte; };
  return std::lexicographical_compare(left.begin(), left.end(), right.begin(), right.end(),
                                      [&](char a, char b) { return rank(a) < rank(b); });
}

}  // namespace

std::string canonical_json(const Json& value) {
  if (value.is_number()) return number_text(value.get<double>());
  Strings parts;
  if (value.is_array()) {
    for (const Json& item : value) parts.push_back(canonical_json(item));
    return concat("[", join(parts, ","), "]");
  }
  if (!value.is_object()) return json_text(value);
  for (const auto& member : value.get_ref<const Json::object_t&>()) parts.push_back(member.first);
  std::sort(parts.begin(), parts.end(), before_in_utf16);
  for (auto& key : parts) key = concat(json_text(key), ":", canonical_json(value.at(key)));
  return concat("{", join(parts, ","), "}");
}

}  // namespace cordon::verify
