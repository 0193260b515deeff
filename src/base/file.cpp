#include "base/file.hpp"

#include <dirent.h>
#include <termios.h>

#include <array>
#include <climits>
#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "base/scratch.hpp"

namespace cordon {
namespace {

// Only /dev and /proc are trusted to name a stream: elsewhere a command may have planted one.
bool names_stream(std::string_view path) {
  return parent_path(path) == "/dev" || is_within(path, "/dev/fd") ||
         (is_within(path, "/proc") && base_name(parent_path(path)) == "fd");
}

// Removes a file or an empty folder. Returns false for a folder that still has entries.
bool remove_entry(int folder, const std::string& name) {
  if (unlinkat(folder, name.c_str(), 0) == 0 || errno == ENOENT) return true;
  if (errno != EISDIR && errno != EPERM) throw_errno("remove", name);
  if (unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return true;
  if (errno != ENOTEMPTY && errno != EEXIST) throw_errno("remove", name);
  return false;
}

Fd enter_for_removal(int folder, const std::string& name) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
  Fd entered(openat(folder, name.c_str(), kFlags | O_CLOEXEC));
  if (!entered) {
    check(fchmodat(folder, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW), "open", name);
    entered = open_file(name, kFlags, 0, folder);
  }
  fchmod(entered.get(), S_IRWXU);
  return entered;
}

// Returns no descriptor where the file system has no nameless files.
Fd write_nameless([[maybe_unused]] int folder, std::string_view content,
                  [[maybe_unused]] mode_t mode) {
  Fd file;
#ifdef O_TMPFILE
  file = Fd(openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
#endif
  if (file) write_all(file.get(), content);
  return file;
}

bool give_name(const Fd& file, int folder, const std::string& name) {
  const std::string path = concat("/proc/self/fd/", file.get());
  return linkat(AT_FDCWD, path.c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

void expect_absent(std::string_view path) {
  constexpr std::array kAbsent{ENOENT, ENOTDIR, EACCES, EPERM, ELOOP, ENAMETOOLONG, ESRCH, ENXIO,
                               // a mount whose server or device has gone
                               ESTALE, ENOTCONN, EHOSTDOWN, ENODEV};
  if (!contains(kAbsent, errno)) throw_errno("look at", path);
}

Fd open_file(const std::string& path, int flags, mode_t mode, int folder) {
  return Fd(check(retry([&] { return openat(folder, path.c_str(), flags | O_CLOEXEC, mode); }),
                  "open", path));
}

struct stat status_of(int fd) {
  struct stat status {};
  check(fstat(fd, &status), "inspect a file");
  return status;
}

bool path_exists(const std::string& path, int folder) {
  observe(path, Aspect::kEntry);
  struct stat status {};
  if (fstatat(folder, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return true;
  expect_absent(path);
  return false;
}

std::optional<std::string> read_link(const std::string& path, int folder) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlinkat(folder, path.c_str(), target.data(), target.size());
  if (length < 0 && errno != EINVAL) expect_absent(path);
  if (length < 0) return std::nullopt;
  return std::string(target.data(), length);
}

std::string read_all(int fd, size_t limit) {
  std::string content;
  while (content.size() <= limit) {
    const size_t held = content.size();
    content.resize(held + std::clamp<size_t>(held, 2048, 65536));
    const ssize_t got =
        check(retry([&] { return read(fd, &content[held], content.size() - held); }), "read");
    content.resize(held + got);
    if (got == 0) break;
  }
  return content;
}

std::string read_input(const std::string& path) {
  observe(path, Aspect::kContent);
  // A named pipe could make this wait for ever. A shell's <(...) has a writer.
  struct stat status {};
  const bool is_special = stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  if (is_special && before_reading_a_stream) before_reading_a_stream();
  if (S_ISFIFO(status.st_mode) && !names_stream(path)) {
    throw Refusal(concat(quote(path), " is a named pipe"), "name a regular file, or use <(...)");
  }
  std::string content;
  try {
    content = read_all(open_file(path, O_RDONLY).get());
  } catch (const SystemError& error) {
    throw Refusal(concat("cannot read ", quote(path), ": ", error_text(error.code())),
                  "name a file that you can read");
  }
  if (content.size() > kLargestInput) {
    throw Refusal(concat(quote(path), " is larger than 16 MiB"), "make the file smaller");
  }
  return content;
}

std::optional<std::string> read_if_regular(const std::string& path, int folder) {
  observe(path, Aspect::kContent);
  struct stat status {};
  if (fstatat(folder, path.c_str(), &status, 0) < 0) expect_absent(path);
  if (!S_ISREG(status.st_mode)) return {};
  const Fd file(openat(folder, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) expect_absent(path);
  if (!file || !S_ISREG(status_of(file.get()).st_mode)) return {};
  std::string content = read_all(file.get());
  if (content.size() > kLargestInput) return {};
  return content;
}

std::string read_trimmed(std::string_view folder, std::string_view name) {
  return std::string(trim(read_if_regular(join_path(folder, name)).value_or("")));
}

void write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t sent = retry([&] { return write(fd, data.data(), data.size()); });
    if (sent < 0 && errno == EAGAIN) {
      wait_until_ready({fd, POLLOUT}, kNever);
    } else {
      data.remove_prefix(check(sent, "write"));
    }
  }
}

void write_existing(const std::string& path, std::string_view data, int folder) {
  const Fd file = open_file(path, O_WRONLY, 0, folder);
  check(write(file.get(), data.data(), data.size()), "write", path);
}

void make_folders(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  if (errno == ENOENT && parent_path(path) != path) {
    make_folders(std::string(parent_path(path)), mode);
    if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  }
  throw_errno("make the folder", path);
}

Strings list_folder(const std::string& path, int folder) {
  observe(path, Aspect::kContent);
  Strings names;
  Fd opened(openat(folder, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) expect_absent(path);
  if (!opened) return names;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(opened.get()), closedir);
  if (!stream) throw_errno("list", path);
  opened.release();
  for (const dirent* entry = nullptr; errno = 0, (entry = readdir(stream.get())) != nullptr;) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) expect_absent(path);
  return names;
}

void walk_tree(const std::string& path, int folder, const TreeVisitor& visitor) {
  // One descriptor and no recursion, so that depth is no limit.
  struct Level {
    Strings left;
    ino_t inode;
  };
  std::vector<Level> levels;
  Fd current;
  const auto descend = [&](Fd entered) {
    current = std::move(entered);
    levels.push_back({list_folder(".", current.get()), status_of(current.get()).st_ino});
  };
  Fd top = visitor.enter(folder, path);
  if (!top) return;
  descend(std::move(top));
  while (levels.size() > 1 || !levels.back().left.empty()) {
    if (levels.back().left.empty()) {
      levels.pop_back();
      current = open_file("..", O_RDONLY | O_DIRECTORY, 0, current.get());
      if (status_of(current.get()).st_ino != levels.back().inode) {
        throw SystemError(concat("go through ", quote(path)), EBUSY);
      }
      if (visitor.leave) visitor.leave(current.get(), levels.back().left.back());
      levels.back().left.pop_back();
    } else if (Fd entered = visitor.enter(current.get(), levels.back().left.back())) {
      descend(std::move(entered));
    } else {
      levels.back().left.pop_back();
    }
  }
  if (visitor.leave) visitor.leave(folder, path);
}

void remove_tree(const std::string& path, int folder) {
  walk_tree(path, folder,
            {[](int parent, const std::string& name) {
               return remove_entry(parent, name) ? Fd() : enter_for_removal(parent, name);
             },
             [](int parent, const std::string& name) {
               if (!remove_entry(parent, name)) throw_errno("remove", name);
             }});
}

AtomicFile::AtomicFile(const std::string& path) : path_(path) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) throw SystemError(concat("write ", quote(path)), EISDIR);
  if (exists && names_stream(path)) {
    stream_ = open_file(path, O_WRONLY | O_APPEND | O_NOCTTY);
    return;
  }
  folder_ = open_file(std::string(parent_path(path)), O_RDONLY | O_DIRECTORY);
  check(faccessat(folder_.get(), ".", W_OK, 0), "write", path);
}

void AtomicFile::commit(std::string_view content, mode_t mode) const {
  if (stream_) return write_all(stream_.get(), content);
  const std::string name(base_name(path_));
  const std::string draft = "." + random_name();
  const int folder = folder_.get();
  try {
    const Fd whole = write_nameless(folder, content, mode);
    if (whole && give_name(whole, folder, name)) return;
    // No call puts a nameless file in the place of another.
    if (!whole || !give_name(whole, folder, draft)) {
      write_all(open_file(draft, O_WRONLY | O_CREAT | O_EXCL, mode, folder).get(), content);
    }
    check(renameat(folder, draft.c_str(), folder, name.c_str()), "write");
  } catch (const SystemError& error) {
    unlinkat(folder, draft.c_str(), 0);
    throw SystemError(concat("write ", quote(path_)), error.code());
  }
}

void AtomicFile::vacate() const {
  if (stream_) return;
  if (unlinkat(folder_.get(), std::string(base_name(path_)).c_str(), 0) < 0 && errno != ENOENT) {
    throw_errno("replace", path_);
  }
}

void say(std::string_view message) {
  // While a command has the terminal, it is raw, and a newline alone would not return the cursor.
  termios terminal{};
  const bool is_raw = tcgetattr(STDERR_FILENO, &terminal) == 0 && (terminal.c_oflag & OPOST) == 0;
  const std::string line = concat("cordon: ", printable(message), is_raw ? "\r\n" : "\n");
  // There is nowhere left to report a closed stderr.
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace cordon
