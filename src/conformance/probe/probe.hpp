#pragma once

#include <cstddef>
#include <span>
#include <string_view>

// `cordon-probe ACT [WORD...]` tries one thing, and prints "done" or "refused: <why>". Any other
// ending means that it could not tell. It needs only libc, so that it runs in any root.
namespace cordon::probe {

// What the scene puts in every file, variable and segment that it watches.
inline constexpr std::string_view kCanary = "cordon-canary";

struct Act {
  std::string_view name;
  int words;
  bool (*attempt)(char** words);  // false, with errno set or 0, if it was refused
};

std::span<const Act> file_acts();
std::span<const Act> socket_acts();
std::span<const Act> process_acts();
std::span<const Act> kernel_acts();
std::span<const Act> limit_acts();

// For a step that only prepares the act: its failure ends the probe without a verdict.
long need(long result, const char* what);
long number(const char* word);
bool holds_canary(int fd);
// Whether `work` returns true in a child process. One that is killed was refused.
bool in_child(bool (*work)(char**), char** words);

}  // namespace cordon::probe
