#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// The data in policies/, embedded at build time by tools/embed_policies.py.
namespace cordon::tables {

using Words = std::string_view;  // separated by spaces

struct Named {
  std::string_view name, text;
};

// A table by the paths that its rows are about, which RowSearch searches. Each line has
// "KEY<tab>PATH<tab>ROW", and the lines are sorted. PATH ends in "/", and KEY is PATH in lower
// case. A row is its number and its fields, separated by tabs. Being one string, a table costs a
// start no relocations.
using Index = std::string_view;
using Row = std::string_view;

// An installation that a PATH entry belongs to.
struct ToolchainRoot {
  std::string_view name, at;
  Words bins, marks, needs_any, read, linked, inner;
  bool interpreter, links;
};

// A folder where a toolchain keeps its settings and downloads.
struct ToolchainHome {
  std::string_view variable, at;
  Words programs, read, caches, inner, pins;
};

struct SettingsFormatRow {
  std::string_view name, variable, program;
  Words above_projects, marks;
};

// Where a settings file may lie, or the variable that names one.
struct SettingsPlace {
  size_t format;  // its position in settings_formats()
  std::string_view pattern;
};

// Rows are under their `at`, or under "BIN:/MARK" for each of their bins and their first mark.
Index toolchain_roots();
ToolchainRoot toolchain_root(Row row);
Words toolchain_bins();  // those of all roots
Words prefix_parts();    // what is read of an installation of no known kind
// Rows are under their `at` and their variable.
Index toolchain_homes();
ToolchainHome toolchain_home(Row row);
Words toolchain_options();

Index credentials();
std::string_view credential(Row row);

std::span<const SettingsFormatRow> settings_formats();
Index system_settings();
Index user_settings();
Index named_by_settings();
Index in_roots_settings();
Index in_projects_settings();
Index mentioned_settings();
SettingsPlace settings_place(Row row);
// For each list of keys, sorted lines of "KEY RULE".
std::span<const Named> settings_keys();

std::span<const Named> syscall_groups();
Words default_syscalls();
Words nested_syscalls();
Words absent_syscalls();
Words init_syscalls();

std::span<const Named> builtin_policies();

// Finds the sorted lines that start with `prefix`, by bisection.
std::string_view lines_starting(std::string_view lines, std::string_view prefix);
// Returns the rows of these lines of indexes, each once, in the order of the table.
std::vector<Row> rows_of(std::span<const std::string_view> runs_of_lines);

}  // namespace cordon::tables
