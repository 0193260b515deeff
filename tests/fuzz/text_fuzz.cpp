#include <array>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "fuzz.hpp"

namespace cordon {
namespace {

template <auto kParse, auto kFormat>
void reads_back(std::string_view text) {
  uint64_t value = 0;
  try {
    value = kParse(text);
  } catch (const Refusal&) {
    return;
  }
  must_hold(kParse(kFormat(value)) == value);
}

void units(std::string_view text) {
  reads_back<parse_size, format_size>(text);
  reads_back<parse_duration, format_duration>(text);
  reads_back<parse_millis, format_millis>(text);
}

void encoding(std::string_view text) {
  must_hold(from_base64(base64(text)) == text);
  if (const auto bytes = from_base64(text)) must_hold(bytes->size() <= text.size());
}

void quoting(std::string_view text) {
  const std::string shown = printable(text);
  must_hold(printable(shown) == shown && shown.find("##[") == std::string::npos);
  must_hold(
      std::none_of(shown.begin(), shown.end(), [](unsigned char byte) { return byte < ' '; }));
  must_hold(quote(text).size() < 2000);

  // As a shell reads it.
  std::string word;
  bool quoted = false, escaped = false;
  for (const char letter : shell_quote(text)) {
    const bool is_syntax = !escaped && (letter == '\'' || (!quoted && letter == '\\'));
    must_hold(quoted || !contains(std::string_view(" \n\t$`\";&|<>()*?[#~"), letter));
    if (!is_syntax) word += letter;
    escaped = is_syntax && letter == '\\';
    quoted = quoted != (is_syntax && letter == '\'');
  }
  must_hold(word == text && !quoted);
}

void wide(std::string_view units) {
  std::string swapped(units);
  for (size_t at = 0; at + 1 < swapped.size(); at += 2) std::swap(swapped[at], swapped[at + 1]);
  must_hold(utf8_from_utf16(units, true) == utf8_from_utf16(swapped, false));
}

void paths(std::string_view text) {
  const std::string path = normal_path(text);
  must_hold(normal_path(path) == path && is_within(path, parent_path(path)));
  must_hold(!contains(split(path, '/'), ".."));
  must_hold(join_path(parent_path(path), base_name(path)) == path);
}

}  // namespace
}  // namespace cordon

// The small parsers and quoters of base. The first byte chooses among them.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  constexpr std::array kChecks{units, encoding, quoting, wide, paths};
  if (size > 0) kChecks.at(data[0] % kChecks.size())(as_text(data + 1, size - 1));
  return 0;
}
