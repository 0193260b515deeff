#include "host/git/untrusted_entry.hpp"

#include <array>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

Fd copy_of(int descriptor) {
  return Fd(check(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "copy a descriptor"));
}

void add_permissions(int folder, mode_t permissions) {
  const mode_t mode = status_of(folder).st_mode & 07777;
  if ((mode & permissions) != permissions) fchmod(folder, mode | permissions);
}

// The command may remove or replace an entry between any two calls. The next check finds that.
void expect_race(std::string_view action, std::string_view name) {
  constexpr std::array kRaces{ENOENT, EEXIST, ELOOP, ENOTDIR, EISDIR, ENXIO, ENOTEMPTY};
  if (!contains(kRaces, errno)) throw_errno(action, name);
}

}  // namespace

UntrustedEntry::UntrustedEntry(Fd folder, std::string_view folder_path, std::string name)
    : folder_(std::move(folder)),
      name_(std::move(name)),
      path_(name_ == "." ? std::string(folder_path) : join_path(folder_path, name_)) {
  const auto look = [&] {
    return fstatat(folder_.get(), name_.c_str(), &status_, AT_SYMLINK_NOFOLLOW) == 0;
  };
  if (!folder_ || look()) return;
  if (errno == EACCES) {
    add_permissions(folder_.get(), S_IXUSR);
    if (look()) return;
  }
  expect_absent(name_);
  status_ = {};
}

UntrustedEntry UntrustedEntry::of_folder(int folder, std::string_view path) {
  return {copy_of(folder), path, "."};
}

Fd UntrustedEntry::open_as(int flags, mode_t permissions) const {
  flags |= O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  Fd opened(openat(folder_.get(), name_.c_str(), flags));
  if (opened || errno != EACCES) return opened;
  const mode_t mode = (status_.st_mode & 07777) | permissions;
  if (fchmodat(folder_.get(), name_.c_str(), mode, AT_SYMLINK_NOFOLLOW) < 0) {
    errno = EACCES;
    return {};
  }
  return Fd(openat(folder_.get(), name_.c_str(), flags));
}

Fd UntrustedEntry::open_folder() const {
  if (type() != S_IFDIR) return {};
  Fd opened = open_as(O_RDONLY | O_DIRECTORY, S_IRUSR | S_IXUSR);
  if (!opened) expect_absent(name_);
  return opened;
}

UntrustedEntry UntrustedEntry::sibling(std::string name) const {
  const std::string_view folder_path = name_ == "." ? path_ : parent_path(path_);
  return {folder_ ? copy_of(folder_.get()) : Fd(), folder_path, std::move(name)};
}

UntrustedEntry UntrustedEntry::child(std::string name) const {
  return {open_folder(), path_, std::move(name)};
}

Strings UntrustedEntry::list() const {
  const Fd opened = open_folder();
  return opened ? list_folder(".", opened.get()) : Strings();
}

std::optional<std::string> UntrustedEntry::read(off_t limit) const {
  if (status_.st_size > limit) return std::nullopt;
  if (type() == S_IFLNK) return read_link(name_, folder_.get());
  if (type() != S_IFREG) return std::nullopt;
  const Fd file = open_as(O_RDONLY, S_IRUSR);
  if (!file) {
    expect_absent(name_);
    return errno == ENOENT ? std::optional<std::string>("") : std::nullopt;
  }
  if (!S_ISREG(status_of(file.get()).st_mode)) return std::nullopt;
  std::string content = read_all(file.get());
  if (content.size() > kLargestInput) return std::nullopt;
  return content;
}

void UntrustedEntry::overwrite(std::string_view content, mode_t mode) const {
  const Fd file = open_as(O_WRONLY, S_IWUSR);
  // A program that is running cannot be written.
  if (!file && errno == ETXTBSY) {
    remove();
    return make_file(content, mode);
  }
  if (!file) return expect_race("write", name_);
  if (!S_ISREG(status_of(file.get()).st_mode)) return;
  check(ftruncate(file.get(), 0), "write", name_);
  write_all(file.get(), content);
  fchmod(file.get(), mode);
}

// Returns false if there is no folder.
bool UntrustedEntry::unlock_folder() const {
  if (folder_) add_permissions(folder_.get(), S_IRWXU);
  return static_cast<bool>(folder_);
}

// Takes the result of the call that made the entry, and returns whether it succeeded.
bool UntrustedEntry::finish_making(int result) const {
  if (result < 0) expect_race("create", name_);
  if (result < 0 || geteuid() != 0) return result >= 0;
  // What root makes in a user's folder should belong to that user.
  const struct stat above = status_of(folder_.get());
  [[maybe_unused]] const int done =
      fchownat(folder_.get(), name_.c_str(), above.st_uid, above.st_gid, AT_SYMLINK_NOFOLLOW);
  return true;
}

void UntrustedEntry::make_file(std::string_view content, mode_t mode) const {
  if (!unlock_folder()) return;
  const Fd file(
      openat(folder_.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (finish_making(file.get())) write_all(file.get(), content);
}

void UntrustedEntry::make_symlink(const std::string& target) const {
  if (unlock_folder()) finish_making(symlinkat(target.c_str(), folder_.get(), name_.c_str()));
}

void UntrustedEntry::make_folder() const {
  if (unlock_folder()) finish_making(mkdirat(folder_.get(), name_.c_str(), 0755));
}

void UntrustedEntry::move_to(const UntrustedEntry& to) const {
  if (!to.unlock_folder()) return remove();
  unlock_folder();
  // A folder must be writable to be moved, because its ".." changes.
  if (const Fd moved = open_folder()) add_permissions(moved.get(), S_IWUSR);
  if (renameat(folder_.get(), name_.c_str(), to.folder_.get(), to.name_.c_str()) < 0)
    expect_race("set aside", name_);
}

void UntrustedEntry::remove_if_empty() const {
  unlinkat(folder_.get(), name_.c_str(), AT_REMOVEDIR);
}

void UntrustedEntry::remove() const {
  if (unlock_folder()) remove_tree(name_, folder_.get());
}

}  // namespace cordon
