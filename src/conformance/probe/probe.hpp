#pragma once

#include <sys/types.h>

#include <span>
#include <string>

// `cordon-probe ACT [WORD...]` tries one thing, and prints "done" or "refused: <why>". Any other
// ending means that it could not tell. It needs only libc, so that it runs in any root.
namespace cordon::probe {

// The fixture puts this text in every file, variable and segment that it watches.
inline constexpr std::string_view kCanary = "cordon-canary";

struct Act {
  std::string_view name;
  int words;
  bool (*attempt)(char** words);  // false, with errno set or 0, if it was refused
};

std::span<const Act> file_acts();
std::span<const Act> socket_acts();
std::span<const Act> process_acts();
// system_linux.cpp or system_macos.cpp defines these two.
std::span<const Act> system_acts();
// Returns whether the canary is in the environment that the kernel shows for a process.
bool shows_canary(pid_t process);

// Checks a step that only prepares the act. A failure ends the probe without a verdict.
int need(long result, const char* what);
long number(const char* word);
bool holds_canary(int fd);
bool file_holds_canary(const std::string& path);
std::string in_temp(const char* name);
bool write_kilobytes(int fd, long count);
// Takes a number, "self", "parent", or "child", which starts a child that lasts as long as this
// process.
pid_t process_named(const char* word);
// Returns whether `work` returns true in a child process. One that is killed was refused.
bool in_child(bool (*work)(char**), char** words);

}  // namespace cordon::probe
