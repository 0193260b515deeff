#include "host/git/hostile_entry.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {
namespace {

Fd copy_of(int descriptor) {
  return Fd(check(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "copy a descriptor"));
}

void add_permissions(int folder, mode_t permissions) {
  const mode_t mode = status_of(folder).st_mode & 07777;
  if ((mode & permissions) != permissions) fchmod(folder, mode | permissions);
}

// The command may remove or replace an entry between any two calls. The next look finds that.
void expect_race(std::string_view action, std::string_view name) {
  for (const int race : {ENOENT, EEXIST, ELOOP, ENOTDIR, EISDIR, ENXIO, ENOTEMPTY}) {
    if (errno == race) return;
  }
  throw_errno(action, name);
}

}  // namespace

HostileEntry::HostileEntry(Fd folder, std::string name)
    : folder_(std::move(folder)), name_(std::move(name)) {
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

HostileEntry HostileEntry::reach(int top, std::string_view path, size_t& length_reached) {
  Fd folder = copy_of(top);
  for (size_t start = 0;; start = length_reached + 1) {
    length_reached = std::min(path.find('/', start), path.size());
    HostileEntry entry(std::move(folder), std::string(path.substr(start, length_reached - start)));
    if (length_reached == path.size() || entry.type() != S_IFDIR) return entry;
    folder = entry.open_folder();
  }
}

Fd HostileEntry::open_as(int flags, mode_t permissions) const {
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

Fd HostileEntry::open_folder() const {
  Fd opened = open_as(O_RDONLY | O_DIRECTORY, S_IRUSR | S_IXUSR);
  if (!opened) expect_absent(name_);
  return opened;
}

HostileEntry HostileEntry::sibling(std::string name) const {
  if (!folder_) return {Fd(), std::move(name)};
  return {copy_of(folder_.get()), std::move(name)};
}

std::optional<std::string> HostileEntry::read() const {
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

void HostileEntry::overwrite(std::string_view content, mode_t mode) const {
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

void HostileEntry::unlock_folder() const { add_permissions(folder_.get(), S_IRWXU); }

// What root makes in a user's folder is that user's.
void HostileEntry::hand_over() const {
  if (geteuid() != 0) return;
  const struct stat above = status_of(folder_.get());
  [[maybe_unused]] const int done =
      fchownat(folder_.get(), name_.c_str(), above.st_uid, above.st_gid, AT_SYMLINK_NOFOLLOW);
}

void HostileEntry::make_file(std::string_view content, mode_t mode) const {
  if (!folder_) return;
  unlock_folder();
  const Fd file(
      openat(folder_.get(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return expect_race("create", name_);
  hand_over();
  write_all(file.get(), content);
}

void HostileEntry::make_symlink(const std::string& target) const {
  unlock_folder();
  if (symlinkat(target.c_str(), folder_.get(), name_.c_str()) < 0)
    return expect_race("create", name_);
  hand_over();
}

void HostileEntry::make_folder() const {
  unlock_folder();
  if (mkdirat(folder_.get(), name_.c_str(), 0755) < 0) return expect_race("create", name_);
  hand_over();
}

void HostileEntry::move_to(const HostileEntry& destination) const {
  if (!destination.folder_) return remove();
  unlock_folder();
  destination.unlock_folder();
  // To move a folder changes its "..".
  if (const Fd moved = type() == S_IFDIR ? open_folder() : Fd())
    add_permissions(moved.get(), S_IWUSR);
  if (renameat(folder_.get(), name_.c_str(), destination.folder_.get(), destination.name_.c_str()) <
      0)
    expect_race("set aside", name_);
}

void HostileEntry::remove_if_empty() const { unlinkat(folder_.get(), name_.c_str(), AT_REMOVEDIR); }

void HostileEntry::remove() const {
  unlock_folder();
  remove_tree(name_, folder_.get());
}

}  // namespace cordon
