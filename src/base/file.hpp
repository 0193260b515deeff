#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/text.hpp"

// All descriptors are opened close-on-exec. Failures throw SystemError.
namespace cordon {

inline constexpr size_t kLargestInput = size_t{16} << 20;

// Call it when a look-up of `path` has failed. It throws unless errno means that nothing is there,
// or in reach: to take a passing fault for that would leave out a mask.
void expect_absent(std::string_view path);

Fd open_file(const std::string& path, int flags, mode_t mode = 0, int folder = AT_FDCWD);
struct stat status_of(int fd);
bool path_exists(const std::string& path, int folder = AT_FDCWD);
std::optional<std::string> read_link(const std::string& path, int folder = AT_FDCWD);

// Reads to the end, or until it holds more than `limit` bytes.
std::string read_all(int fd, size_t limit = kLargestInput);
// Reads a file that the user named. It refuses one that is missing, is a named pipe, or is larger
// than kLargestInput.
std::string read_input(const std::string& path);
// If set, read_input() calls it first where a second read would not give the same.
inline void (*before_reading_a_stream)() = nullptr;
// Reads a file that may be hostile. Returns nothing for a missing or huge one, a FIFO or a device.
std::optional<std::string> read_if_regular(const std::string& path, int folder = AT_FDCWD);
// Returns one of the kernel's one-line files without its newline, or "" if it is missing.
std::string read_trimmed(std::string_view folder, std::string_view name);

// Waits for room, even where the descriptor is non-blocking.
void write_all(int fd, std::string_view data);
// Writes to a file that exists, such as one in /proc or a cgroup.
void write_existing(const std::string& path, std::string_view data, int folder = AT_FDCWD);

void make_folders(const std::string& path, mode_t mode = 0700);
// Returns the names in a folder, unsorted, or none if it cannot be opened.
Strings list_folder(const std::string& path, int folder = AT_FDCWD);
struct TreeVisitor {
  // This is called for each entry, the top first. It returns the entry, opened, to go into it.
  std::function<Fd(int folder, const std::string& name)> enter;
  // This is called after the entries of a folder that was entered.
  std::function<void(int folder, const std::string& name)> leave;
};
void walk_tree(const std::string& path, int folder, const TreeVisitor& visitor);
// Removes a hostile tree: any depth, any modes, and no symlink is followed.
void remove_tree(const std::string& path, int folder = AT_FDCWD);

// Makes a file in memory with this content, at offset 0.
Fd memory_file(std::string_view content = {});

struct Pipe {
  Fd read, write;
};
Pipe make_pipe();

// A file that appears whole or not at all. Its folder is opened at construction, so that a
// command which runs in between cannot redirect the write.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  void commit(std::string_view content, mode_t mode = 0666) const;
  // Removes what has the name now. A commit to a free name takes one step, so no SIGKILL can leave
  // a draft beside it.
  void vacate() const;
  bool is_stream() const { return static_cast<bool>(stream_); }

 private:
  std::string path_;
  Fd folder_;
  Fd stream_;  // set instead of `folder_` for a pipe or a terminal, which cannot be replaced
};

// Prints "cordon: <message>" as one line on stderr.
void say(std::string_view message);

}  // namespace cordon
