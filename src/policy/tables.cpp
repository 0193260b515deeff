#include "policy/tables.hpp"

#include <array>

#include "base/text.hpp"

namespace cordon::tables {
namespace {

std::string_view take_field(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find('\t'));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

template <size_t Count>
std::array<std::string_view, Count> fields_of(Row row) {
  take_field(row);  // its number
  std::array<std::string_view, Count> fields;
  for (auto& field : fields) field = take_field(row);
  return fields;
}

// Returns where the first line starts whose beginning compares to `prefix` as `least` or greater.
size_t first_line(std::string_view lines, std::string_view prefix, int least) {
  size_t low = 0;
  for (size_t high = lines.size(); low < high;) {
    // Only a search forwards is fast.
    size_t start = lines.find('\n', (low + high) / 2) + 1;
    if (start == high) start = low;
    if (lines.compare(start, prefix.size(), prefix) < least) {
      low = lines.find('\n', start) + 1;
    } else {
      high = start;
    }
  }
  return low;
}

}  // namespace

ToolchainRoot toolchain_root(Row row) {
  const auto [name, at, bins, marks, needs_any, read, linked, inner, interpreter, links] =
      fields_of<10>(row);
  return {name,          at, bins, marks, needs_any, read, linked, inner, !interpreter.empty(),
          !links.empty()};
}

ToolchainHome toolchain_home(Row row) {
  const auto [variable, at, programs, read, caches, inner, pins] = fields_of<7>(row);
  return {variable, at, programs, read, caches, inner, pins};
}

std::string_view credential(Row row) { return fields_of<1>(row).front(); }

SettingsPlace settings_place(Row row) {
  const auto [format, pattern] = fields_of<2>(row);
  return {parse_unsigned(format).value_or(0), pattern};
}

std::string_view lines_starting(std::string_view lines, std::string_view prefix) {
  if (!lines.starts_with(prefix)) lines.remove_prefix(first_line(lines, prefix, 0));
  if (!lines.starts_with(prefix)) return {};
  const size_t second = lines.find('\n') + 1;
  const std::string_view rest = lines.substr(second);
  return lines.substr(0, second + (rest.starts_with(prefix) ? first_line(rest, prefix, 1) : 0));
}

std::vector<Row> rows_of(std::span<const std::string_view> runs_of_lines) {
  std::vector<Row> rows;
  for (const auto lines : runs_of_lines) {
    for (auto line : split(lines, '\n')) {
      take_field(line);
      take_field(line);
      rows.push_back(line);
    }
  }
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

}  // namespace cordon::tables
