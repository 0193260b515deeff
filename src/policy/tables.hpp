#pragma once

#include <span>
#include <string_view>

// The data in policies/, embedded at build time by tools/embed_policies.py.
namespace cordon::tables {

using Words = std::string_view;  // separated by spaces

struct Named {
  std::string_view name, text;
};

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

// Where the settings files of one format lie.
struct SettingsPlaces {
  std::string_view format, variable, program;
  Words system, user, named_by, in_roots, in_projects, above_projects, marks, mentioned;
};

std::span<const ToolchainRoot> toolchain_roots();
std::span<const ToolchainHome> toolchain_homes();
Words toolchain_options();
Words credentials();
std::span<const SettingsPlaces> settings_places();
// For each list of keys, sorted lines of "KEY RULE".
std::span<const Named> settings_keys();

std::span<const Named> syscall_groups();
Words default_syscalls();
Words nested_syscalls();
Words absent_syscalls();
Words init_syscalls();

std::span<const Named> builtin_policies();

}  // namespace cordon::tables
