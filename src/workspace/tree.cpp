#include "workspace/tree.hpp"

#include <dirent.h>

#include <memory>
#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "workspace/holes.hpp"
#include "workspace/parallel.hpp"

namespace cordon {
namespace {

constexpr int64_t kBillion = 1'000'000'000;

std::string name_of(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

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
  std::sort(names.begin(), names.end(), [](auto& a, auto& b) { return a.name < b.name; });
  return names;
}

class Scanner {
 public:
  Scanner(const std::string& top, const ScanOptions& options)
      : options_(options), tree_{top}, cursor_(top) {}

  Tree scan() && {
    if (options_.unlock) chmod(tree_.top.c_str(), S_IRWXU | status_of("").st_mode);
    tree_.top_stamp = stamp_of(status_of(""));
    add_folder("");
    in_parallel(tree_.entries.size(), [&](size_t first, size_t end) {
      TreeCursor cursor(tree_.top);
      for (size_t i = first; i < end; ++i) {
        if (!tree_.entries[i].is_folder()) inspect(cursor, tree_.entries[i]);
      }
    });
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
    check(fchmodat(cursor_.folder(folder_of(path)), name_of(path).c_str(), mode | wanted, 0),
          "open", path);
  }

  // PATH_MAX bounds the depth.
  void add_folder(const std::string& folder) {
    const int opened = cursor_.folder(folder);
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
      // Before it is listed, so that its stamp tells of any entry that the list misses.
      inspect(cursor_, tree_.entries.back());
      add_folder(path);
    }
  }

  void inspect(TreeCursor& cursor, Entry& entry) {
    struct stat status {};
    if (options_.digests && entry.is_file()) {
      const Fd file = cursor.open(entry.path, status);
      if (!holes_.admits(status)) {
        throw Refusal(concat(quote(entry.path), " takes the tree's sparse files past 1 GiB"),
                      "remove it, or for verify have git ignore it");
      }
      entry.digest = Hasher().add_file(file.get(), status.st_size).finish();
    } else {
      const auto found = cursor.status(entry.path);
      if (!found) throw_errno("inspect", path_in(tree_.top, entry.path));
      status = *found;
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
  HoleBudget holes_;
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

bool is_covered(std::string_view path, const Paths& paths) {
  for (; !path.empty() && !paths.empty(); path = folder_of(path)) {
    if (paths.contains(path)) return true;
  }
  return false;
}

bool is_safe_path(std::string_view path) {
  const auto parts = split(path, '/');
  return parts.size() == std::count(path.begin(), path.end(), '/') + size_t{1} &&
         std::none_of(parts.begin(), parts.end(), [](std::string_view part) {
           // FAT and NTFS drop trailing dots and spaces, and have short names.
           const std::string name = lowercase(part.substr(0, part.find_last_not_of(". ") + 1));
           return part == "." || part == ".." || name == ".git" || name == "git~1";
         });
}

Stamp stamp_of(const struct stat& status) {
  // Unsigned, so that an absurd time wraps.
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kBillion + time.tv_nsec);
  };
  return {status.st_ino, static_cast<uint64_t>(status.st_size), nanoseconds(status.st_ctim),
          nanoseconds(status.st_mtim), status.st_mode};
}

timespec timespec_of(int64_t nanoseconds) {
  return {nanoseconds / kBillion, std::max<int64_t>(nanoseconds % kBillion, 0)};
}

TreeCursor::TreeCursor(const std::string& top)
    : top_path_(top), top_(open_file(top, O_PATH | O_DIRECTORY)) {}

int TreeCursor::folder(std::string_view path) {
  if (path.empty()) return top_.get();
  if (!open_ || open_path_ != path) {
    open_path_ = path;
    open_.reset();
    open_ = find_exact(top_.get(), open_path_);
  }
  return open_.get();
}

std::optional<struct stat> TreeCursor::status(std::string_view path) {
  struct stat found {};
  const int parent = folder(folder_of(path));
  if (parent < 0 ||
      fstatat(parent, name_of(path).c_str(), &found, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0) {
    return std::nullopt;
  }
  return found;
}

Fd TreeCursor::open(std::string_view path, struct stat& status) {
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  const int parent = folder(folder_of(path));
  Fd file(parent < 0 ? -1 : openat(parent, name_of(path).c_str(), kFlags));
  if (!file || fstat(file.get(), &status) < 0) throw_errno("read", path_in(top_path_, path));
  if (!S_ISREG(status.st_mode)) throw SystemError(concat("read ", quote(path)), ESTALE);
  return file;
}

std::string TreeCursor::link_target(std::string_view path) {
  auto target = read_link(name_of(path), folder(folder_of(path)));
  if (!target) throw_errno("read", path_in(top_path_, path));
  return std::move(*target);
}

const Entry* Tree::find(std::string_view path) const {
  const auto found = std::partition_point(entries.begin(), entries.end(), [&](const Entry& entry) {
    return PathOrder()(entry.path, path);
  });
  return found != entries.end() && found->path == path ? &*found : nullptr;
}

std::optional<std::string> Tree::read(std::string_view path) const {
  const Entry* entry = find(path);
  if (!entry || !entry->is_file() || entry->stamp.size > kLargestInput) return std::nullopt;
  struct stat status {};
  return read_all(TreeCursor(top).open(path, status).get());
}

std::string Tree::fingerprint() const {
  using namespace std::string_view_literals;
  Hasher hasher;
  hasher.add("cordon-tree-1\0"sv);
  for (const Entry& entry : entries) {
    const bool runs = (entry.stamp.mode & S_IXUSR) != 0;
    hasher.add(entry.is_folder()  ? "d"
               : entry.is_link()  ? "l"
               : !entry.is_file() ? "o"
               : runs             ? "x"
                                  : "f");
    hasher.add(entry.path).add("\0"sv).add({entry.digest.data(), entry.digest.size()});
  }
  return "sha256:" + hasher.finish_hex();
}

std::optional<std::string> Tree::first_change() const {
  const auto differs = [](TreeCursor& cursor, std::string_view path, const Stamp& stamp) {
    const auto status = cursor.status(path);
    return !status || stamp_of(*status) != stamp;
  };
  std::mutex guard;
  const Entry* changed = nullptr;
  in_parallel(entries.size(), [&](size_t first, size_t end) {
    TreeCursor cursor(top);
    for (size_t i = first; i < end; ++i) {
      if (!differs(cursor, entries[i].path, entries[i].stamp)) continue;
      const std::lock_guard lock(guard);
      if (!changed || changed->is_folder()) changed = &entries[i];  // a file says more
    }
  });
  if (changed) return changed->path;
  TreeCursor cursor(top);
  return differs(cursor, "", top_stamp) ? std::optional<std::string>(".") : std::nullopt;
}

Tree scan_tree(const std::string& top, const ScanOptions& options) {
  return Scanner(top, options).scan();
}

}  // namespace cordon
