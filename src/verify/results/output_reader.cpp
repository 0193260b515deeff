#include "verify/results/output_reader.hpp"

#include "verify/report/output.hpp"

namespace cordon::verify {

void LineSplitter::add(std::string_view bytes) {
  constexpr size_t kLongestLine = size_t{64} << 10;
  while (!bytes.empty()) {
    const size_t end = bytes.find('\n');
    line_ += bytes.substr(0, std::min(end, kLongestLine - line_.size()));
    if (end == kNotFound) return;
    finish();
    bytes.remove_prefix(end + 1);
  }
}

void LineSplitter::finish() {
  if (line_.ends_with('\r')) line_.pop_back();
  if (lines::has(line_, "\x1b")) line_ = plain_text(line_);
  if (!line_.empty()) take_(line_);
  line_.clear();
}

void OutputReader::sum_up(const TestCounts& counts) {
  is_seen = true;
  is_running = false;
  totals.add(counts);
  list.turn_away();
}

std::optional<CaseList> OutputReader::finish() {
  conclude();
  if (!is_seen) return std::nullopt;
  list.fill_up_to(totals);
  if (is_running) list.results().is_complete = false;
  return std::move(list);
}

namespace lines {

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::optional<uint64_t> skip_number(std::string_view& text) {
  constexpr size_t kMostDigits = 9;  // so that no sum overflows
  size_t digits = 0;
  while (digits < text.size() && text[digits] >= '0' && text[digits] <= '9') ++digits;
  if (digits == 0 || digits > kMostDigits) return std::nullopt;
  const auto number = parse_unsigned(text.substr(0, digits));
  text.remove_prefix(digits);
  return number;
}

uint64_t number_before(std::string_view text, std::string_view mark) {
  if (!has(text, mark)) return 0;
  text = before(text, mark);
  text.remove_prefix(text.find_last_not_of("0123456789") + 1);
  return skip_number(text).value_or(0);
}

uint64_t number_after(std::string_view text, std::string_view mark) {
  text = trim(after(text, mark));
  return skip_number(text).value_or(0);
}

TestCounts out_of(uint64_t total, uint64_t failed, uint64_t skipped) {
  return {total - std::min(total, failed + skipped), failed, skipped};
}

}  // namespace lines
}  // namespace cordon::verify
