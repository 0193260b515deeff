#include "workspace/tree.hpp"

#include <dirent.h>

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/interruption.hpp"
#include "workspace/system.hpp"

namespace cordon {
namespace {

constexpr int64_t kBillion = 1'000'000'000;
constexpr uint64_t kLargeFile = uint64_t{1} << 20;

// Tells whether the text starts with one of the characters that HFS+ ignores in a name.
bool starts_invisibly(std::string_view text) {
  if (text.size() < 3 || (text[0] & 0xf0) != 0xe0) return false;
  const int code = (text[0] & 0x0f) << 12 | (text[1] & 0x3f) << 6 | (text[2] & 0x3f);
  return (code >= 0x200c && code <= 0x200f) || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x206a && code <= 0x206f) || code == 0xfeff;
}

// Recognizes ".git" in any spelling that some file system takes for it.
bool is_git_name(std::string_view name) {
  std::string plain;
  for (; !name.empty(); name.remove_prefix(starts_invisibly(name) ? 3 : 1)) {
    if (!starts_invisibly(name)) plain += name[0];
  }
  // FAT and NTFS drop trailing dots and spaces, and have short names.
  plain = lowercase(plain.substr(0, plain.find_last_not_of(". ") + 1));
  return plain == ".git" || plain == "git~1";
}

struct Listed {
  std::string name;
  mode_t kind;
};

std::vector<Listed> list_sorted(int folder, const std::string& path) {
  Fd opened(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opened ? fdopendir(opened.get()) : nullptr,
                                                   closedir);
  if (!stream) throw_errno("list", path);
  opened.release();
  std::vector<Listed> names;
  errno = 0;
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    struct stat status {};
    status.st_mode = DTTOIF(entry->d_type);
    if (entry->d_type == DT_UNKNOWN) {
      check(fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW), "inspect", name);
    }
    names.push_back({std::string(name), status.st_mode});
    if (names.size() > kMostEntries) break;
  }
  if (errno != 0) throw_errno("list", path);
  std::ranges::sort(names, [](auto& a, auto& b) { return a.name < b.name; });
  return names;
}

class Scanner {
 public:
  Scanner(const std::string& top, const ScanOptions& options)
      : options_(options), tree_{top}, cursor_(top) {}

  Tree scan() && {
    tree_.top_stamp = stamp_of(status_of(""));
    add_folder("");
    in_parallel(tree_.top, tree_.entries.size(), [&](TreeCursor& cursor, size_t index) {
      if (!tree_.entries[index].is_folder()) inspect(cursor, tree_.entries[index]);
    });
    // Each large file is a task by itself, since a few neighbours may be most of the work.
    const auto hash_large = [&](size_t index, size_t) {
      TreeCursor cursor(tree_.top);
      inspect(cursor, *large_[index], /*may_defer=*/false);
    };
    in_parallel(large_.size(), hash_large, /*range=*/1);
    std::erase_if(tree_.entries, [](const Entry& entry) { return entry.stamp.mode == 0; });
    return std::move(tree_);
  }

 private:
  struct stat status_of(const std::string& path) {
    const auto status = cursor_.status(path);
    if (!status) throw_errno("inspect", path_in(tree_.top, path));
    return *status;
  }

  void unlock(const std::string& path, mode_t wanted) {
    const mode_t mode = status_of(path).st_mode;
    if (S_ISLNK(mode) || (mode & wanted) == wanted) return;
    const auto [folder, name] = NameInFolder(cursor_, path);
    // Root needs no help, and the mode may be part of a change.
    if (faccessat(folder, name.c_str(), S_ISDIR(mode) ? R_OK | W_OK | X_OK : R_OK, 0) == 0) return;
    check(fchmodat(folder, name.c_str(), mode | wanted, 0), "open", path);
  }

  bool has_gone() const { return options_.may_change && means_gone(errno); }

  // PATH_MAX bounds the depth.
  void add_folder(const std::string& folder) {
    stop_if_asked();
    const int opened = cursor_.folder(folder);
    if (opened < 0 && has_gone()) return;
    if (opened < 0) throw_errno("open", path_in(tree_.top, folder));
    for (const auto& [name, kind] : list_sorted(opened, path_in(tree_.top, folder))) {
      const std::string path = path_in(folder, name);
      if (options_.keep && !options_.keep(path, S_ISDIR(kind))) continue;
      if (tree_.entries.size() == kMostEntries) {
        throw Refusal(concat(quote(tree_.top), " has more than 2,000,000 entries"),
                      "name a smaller folder, or have git ignore what is not source");
      }
      if (options_.unlock && !S_ISCHR(kind)) unlock(path, S_ISDIR(kind) ? S_IRWXU : S_IRUSR);
      tree_.entries.push_back({path, {.mode = kind}});
      if (!S_ISDIR(kind)) continue;
      // The stamp is taken before the list, so that it tells of any entry that the list misses.
      inspect(cursor_, tree_.entries.back());
      if (tree_.entries.back().is_folder()) add_folder(path);
    }
  }

  void inspect(TreeCursor& cursor, Entry& entry, bool may_defer = true) {
    struct stat status {};
    if (options_.digests && entry.is_file()) {
      const Fd file = cursor.open(entry.path, &status);
      if (may_defer && static_cast<uint64_t>(status.st_size) > kLargeFile) {
        const std::lock_guard lock(guard_);
        return large_.push_back(&entry);
      }
      entry.digest = digests_.of(file.get(), status, entry.path);
    } else {
      const auto found = cursor.status(entry.path);
      if (!found && !has_gone()) throw_errno("inspect", path_in(tree_.top, entry.path));
      if (found) status = *found;
      if (options_.digests && S_ISLNK(status.st_mode)) {
        entry.digest = Hasher().add(cursor.link_target(entry.path)).finish();
      }
    }
    entry.stamp = stamp_of(status);
    entry.owner = {status.st_uid, status.st_gid};
  }

  const ScanOptions& options_;
  Tree tree_;
  TreeCursor cursor_;
  FileDigests digests_;
  std::mutex guard_;
  std::vector<Entry*> large_;  // files that are still to be hashed
};

}  // namespace

bool PathOrder::operator()(std::string_view left, std::string_view right) const {
  const auto [a, b] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
  if (a == left.end() || b == right.end()) return b != right.end();
  return *a == '/' || (*b != '/' && static_cast<uint8_t>(*a) < static_cast<uint8_t>(*b));
}

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string path_in(std::string_view folder, std::string_view name) {
  return concat(folder, folder.empty() || name.empty() || folder == "/" ? "" : "/", name);
}

std::optional<std::string> path_within(std::string_view absolute, std::string_view top) {
  if (absolute == top || !is_within(absolute, top)) return std::nullopt;
  return std::string(absolute.substr(top == "/" ? 1 : top.size() + 1));
}

void add_if_within(Paths& paths, std::string_view absolute, std::string_view top) {
  if (auto path = path_within(absolute, top)) paths.insert(std::move(*path));
}

bool is_covered(std::string_view path, const Paths& paths) {
  while (!path.empty()) {
    const auto next = paths.upper_bound(path);
    if (next == paths.begin()) break;
    const std::string& previous = *std::prev(next);
    if (is_within(path, previous)) return true;
    // Any that covers it comes before that one, and so covers both.
    const size_t shared = std::ranges::mismatch(path, previous).in1 - path.begin();
    path = folder_of(path.substr(0, shared));
  }
  return false;
}

bool is_safe_path(std::string_view path) {
  const auto parts = split(path, '/');
  return parts.size() == std::ranges::count(path, '/') + size_t{1} &&
         std::ranges::none_of(parts, [](std::string_view part) {
           return part == "." || part == ".." || is_git_name(part);
         });
}

Stamp stamp_of(const struct stat& status) {
  // The arithmetic is unsigned, so that an absurd time wraps.
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kBillion + time.tv_nsec);
  };
  return {status.st_ino, static_cast<uint64_t>(status.st_size), nanoseconds(changed_time(status)),
          nanoseconds(modified_time(status)), status.st_mode};
}

timespec timespec_of(int64_t nanoseconds) {
  return {nanoseconds / kBillion, std::max<int64_t>(nanoseconds % kBillion, 0)};
}

std::optional<struct stat> try_status(const std::string& path, int folder) {
  struct stat status {};
  if (fstatat(folder, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return std::nullopt;
  return status;
}

Fd open_regular(int folder, const std::string& name, struct stat& status) {
  Fd file(openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file || fstat(file.get(), &status) < 0) return {};
  if (S_ISREG(status.st_mode)) return file;
  errno = ESTALE;
  return {};
}

bool means_gone(int error) {
  return error == ENOENT || error == ENOTDIR || error == ELOOP || error == ESTALE;
}

std::optional<std::string> current_path(int folder) {
  std::string path = path_of(folder);
  struct stat opened {};
  struct stat named {};
  const bool is_there = fstat(folder, &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
                        opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
  return is_there ? std::optional(std::move(path)) : std::nullopt;
}

TreeCursor::TreeCursor(const std::string& top)
    : top_path_(top), top_(open_file(top, O_RDONLY | O_DIRECTORY)) {}

int TreeCursor::folder(std::string_view path) {
  if (path.empty()) return top_.get();
  if (!open_ || open_path_ != path) {
    open_path_ = path;
    open_.reset();
    open_ = find_folder(top_.get(), open_path_);
  }
  return open_.get();
}

std::optional<struct stat> TreeCursor::status(std::string_view path) {
  const auto [parent, name] = NameInFolder(*this, path);
  return parent < 0 ? std::nullopt : try_status(name, parent);
}

Fd TreeCursor::open(std::string_view path, struct stat* status) {
  struct stat unused {};
  const auto [parent, name] = NameInFolder(*this, path);
  Fd file = parent < 0 ? Fd() : open_regular(parent, name, status ? *status : unused);
  if (!file) throw_errno("read", path_in(top_path_, path));
  return file;
}

std::string TreeCursor::link_target(std::string_view path) {
  const auto [parent, name] = NameInFolder(*this, path);
  auto target = read_link(name, parent);
  if (!target) throw_errno("read", path_in(top_path_, path));
  return std::move(*target);
}

void in_parallel(const std::string& top, size_t count,
                 const std::function<void(TreeCursor&, size_t index)>& work) {
  in_parallel(count, [&](size_t first, size_t end) {
    TreeCursor cursor(top);
    for (size_t index = first; index < end; ++index) work(cursor, index);
  });
}

std::optional<std::string> Tree::read(std::string_view path) const {
  const Entry* entry = find(path);
  if (!entry || !entry->is_file() || entry->stamp.size > kLargestInput) return std::nullopt;
  return read_all(TreeCursor(top).open(path).get());
}

std::string Tree::fingerprint() const {
  Hasher hasher;
  hasher.add("cordon-tree-1").add(kNul);
  for (const Entry& entry : entries) {
    const bool runs = (entry.stamp.mode & S_IXUSR) != 0;
    hasher.add(entry.is_folder()  ? "d"
               : entry.is_link()  ? "l"
               : !entry.is_file() ? "o"
               : runs             ? "x"
                                  : "f");
    hasher.add(entry.path).add(kNul).add({entry.digest.data(), entry.digest.size()});
  }
  return "sha256:" + hasher.finish_hex();
}

Tree scan_tree(const std::string& top, const ScanOptions& options) {
  struct stat status {};
  if (options.unlock && stat(top.c_str(), &status) == 0)
    chmod(top.c_str(), status.st_mode | S_IRWXU);
  return Scanner(top, options).scan();
}

void in_parallel(size_t count, const std::function<void(size_t first, size_t end)>& work,
                 size_t range, size_t threads_per_cpu) {
  constexpr size_t kMostThreads = 16;
  if (count == 0) return;
  if (count <= range) return work(0, count);
  std::atomic<size_t> next = 0;
  const auto take_ranges = [&] {
    try {
      for (size_t first = 0; (first = next.fetch_add(range)) < count;) {
        stop_if_asked();
        work(first, std::min(first + range, count));
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  const size_t threads = std::min({threads_per_cpu * std::thread::hardware_concurrency(),
                                   (count - 1) / range + 1, kMostThreads});
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(take_ranges));
  take_ranges();
  for (auto& other : others) other.get();
}

}  // namespace cordon
