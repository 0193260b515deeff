#include "host/git/folder_scan.hpp"

#include <strings.h>

#include <chrono>
#include <climits>
#include <cstring>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/folder_reader.hpp"

namespace cordon {
namespace {

enum Mark : uint16_t {
  kDotGit = 1,
  kHead = 2,
  kObjects = 4,
  kClosed = 8,
  kEndpoint = 16,
  kProgram = 32
};

constexpr std::string_view kCacheFormat = "cordon folders 2\n";
constexpr std::string_view kCachePrefix = "folders-";
constexpr size_t kFewFolders = 100;  // listing so few is as quick as reading a file about them
constexpr size_t kFilesLikeAFolder = 10;
constexpr size_t kLargestCache = size_t{1} << 28;
constexpr time_t kCacheSeconds = 7 * 24 * 3600;
constexpr int64_t kSecond = 1'000'000'000;

int64_t change_time(const struct stat& status) {
#ifdef __APPLE__
  return status.st_ctimespec.tv_sec * kSecond + status.st_ctimespec.tv_nsec;
#else
  return status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
#endif
}

// File times move in ticks, so a second change within the tick of the first would not show.
bool is_too_recent(int64_t time) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const int64_t age = std::chrono::nanoseconds(now).count() - time;
  return age <= (time % kSecond == 0 ? 2 * kSecond : kSecond / 50);
}

// Some file systems take any case for the name.
uint16_t mark_for(const char* name) {
  const auto is = [&](const char* wanted) {
    return (name[0] | 0x20) == wanted[0] && strcasecmp(name, wanted) == 0;
  };
  if (is("objects") || is("commondir")) return kObjects;
  return is(".git") ? kDotGit : is("head") ? kHead : 0;
}

void remove_old_caches(const std::string& root) {
  for (const auto& name : list_folder(root)) {
    const std::string path = join_path(root, name);
    struct stat status {};
    if (name.starts_with(kCachePrefix) && lstat(path.c_str(), &status) == 0 &&
        std::max(status.st_atime, status.st_mtime) < std::time(nullptr) - kCacheSeconds) {
      unlink(path.c_str());
    }
  }
}

}  // namespace

class FolderScan::Walk {
 public:
  Walk(FolderScan& scan, const Options& options) : scan_(scan), options_(options) {}

  void visit(Folder& folder) {
    const bool is_git_folder = folder.name == ".git";
    if (is_git_folder && !options_.enters_git_folder) return;
    if (++scan_.count_ % 16 == 0) do_urgent_work();
    const struct stat status = entry_status(here(), scan_.top());
    if (!S_ISDIR(status.st_mode)) {
      folder = {.name = std::move(folder.name)};
      return;
    }
    if (is_git_folder && !options_.enters_git_folder(status)) return;
    Folder::Record& record = folder.record;
    if (record.inode != status.st_ino || record.changed != change_time(status))
      list(folder, status);
    Found& found = scan_.found_;
    if ((record.marks & kDotGit) != 0) found.trees.push_back(path_);
    if ((record.marks & kHead) != 0 && (record.marks & kObjects) != 0) found.bare.push_back(path_);
    if ((record.marks & kClosed) != 0) found.closed.push_back(path_);
    if ((record.marks & kEndpoint) != 0) found.with_endpoints.push_back(path_);
    if ((record.marks & kProgram) != 0) found.with_programs.push_back(path_);
    const size_t size = path_.size();
    for (Folder& child : folder.children) {
      if (size != 0) path_ += '/';
      path_ += child.name;
      const bool is_kernels = scan_.is_system_root_ && (path_ == "proc" || path_ == "sys");
      if (path_.size() < PATH_MAX && !is_kernels) visit(child);
      path_.resize(size);
    }
  }

 private:
  const std::string& here() const { return path_.empty() ? dot_ : path_; }

  void do_urgent_work() const {
    if (options_.urgent_work) options_.urgent_work();
  }

  uint16_t mark_for_kind(int folder, const dirent& entry, uint16_t marks) const {
    if (entry.d_type == DT_UNKNOWN) return kEndpoint | kProgram;
    if (entry.d_type == DT_FIFO || entry.d_type == DT_SOCK) return kEndpoint;
    if (entry.d_type != DT_REG || uid_ != 0 || (marks & kProgram) != 0) return 0;
    // Files count too, so that a tree with many files in few folders gets a cache.
    if (++scan_.inspected_ % kFilesLikeAFolder == 0) ++scan_.listed_;
    struct stat status {};
    const bool is_plain = fstatat(folder, entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                          (status.st_mode & (S_ISUID | S_ISGID | 0111)) == 0;
    return is_plain ? 0 : kProgram;
  }

  Strings read_subfolders(Fd opened, uint16_t& marks) const {
    FolderReader reader(fdopendir(opened.get()), path_);
    const int folder = opened.release();
    Strings names;
    for (size_t entries = 1; const dirent* entry = reader.next(); ++entries) {
      if (entries % 1024 == 0) do_urgent_work();
      marks |= mark_for(entry->d_name) | mark_for_kind(folder, *entry, marks);
      if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) names.emplace_back(entry->d_name);
    }
    std::ranges::sort(names);
    return names;
  }

  void list(Folder& folder, const struct stat& status) {
    ++scan_.listed_;
    const int64_t changed = change_time(status);
    Folder::Record& record = folder.record = {status.st_ino, is_too_recent(changed) ? 0 : changed};
    if (status.st_uid == uid_ && uid_ != 0 && (~status.st_mode & (S_IRUSR | S_IXUSR)) != 0)
      record.marks = kClosed;
    Fd opened(openat(scan_.top(), here().c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!opened) {
      expect_absent(path_);
      record.changed = 0;
      if (faccessat(scan_.top(), (here() + "/.git").c_str(), F_OK, 0) == 0) record.marks |= kDotGit;
    }
    std::vector<Folder> children;
    for (auto& name : opened ? read_subfolders(std::move(opened), record.marks) : Strings())
      children.push_back({.name = std::move(name)});
    take_known(folder.children, children);
    folder.children = std::move(children);
    const auto is_entered = [](const Folder& child) { return child.name != ".git"; };
    if (path_.empty() && std::ranges::any_of(folder.children, is_entered)) take_cache(folder);
  }

  // The top is always listed, so a workspace with no subfolder looks for no cache.
  void take_cache(Folder& top) {
    if (std::exchange(scan_.has_tried_cache_, true)) return;
    const Fd file(open(scan_.cache_name().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file || status_of(file.get()).st_uid != uid_ || !is_private_folder(scratch_root())) return;
    const std::string content = read_all(file.get(), kLargestCache);
    if (!content.starts_with(kCacheFormat)) return;
    std::string_view bytes = std::string_view(content).substr(kCacheFormat.size());
    Folder cached;
    if (read_folder(bytes, cached, PATH_MAX) && bytes.empty())
      take_known(cached.children, top.children);
  }

  // Moves each of `known` to the child that has its name. Both lists are sorted.
  static void take_known(std::vector<Folder>& known, std::vector<Folder>& children) {
    auto old = known.begin();
    for (Folder& child : children) {
      while (old != known.end() && old->name < child.name) ++old;
      if (old != known.end() && old->name == child.name) child = std::move(*old++);
    }
  }

  FolderScan& scan_;
  const Options& options_;
  const uid_t uid_ = geteuid();
  const std::string dot_ = ".";
  std::string path_;
};

FolderScan::FolderScan(const std::string& top)
    : top_(open(top.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), is_system_root_(top == "/") {
  if (!top_ || faccessat(top_.get(), ".", X_OK, 0) < 0) {
    throw Refusal(concat("cannot look into the workspace: ", error_text(errno)),
                  concat("run: chmod u+rx ", shell_quote(top)));
  }
}

const FolderScan::Found& FolderScan::look(const Options& options) {
  count_ = 0;
  found_ = {};
  Walk(*this, options).visit(tree_);
  return found_;
}

std::string FolderScan::cache_name() const {
  const struct stat status = status_of(top_.get());
  return concat(scratch_root(), "/", kCachePrefix, status.st_dev, "-", status.st_ino);
}

bool FolderScan::read_folder(std::string_view& bytes, Folder& folder, size_t room) {
  if (bytes.size() < sizeof folder.record || room == 0) return false;
  std::memcpy(static_cast<void*>(&folder.record), bytes.data(), sizeof folder.record);
  bytes.remove_prefix(sizeof folder.record);
  if (bytes.size() < folder.record.name_size + folder.record.children * sizeof folder.record)
    return false;
  folder.name = bytes.substr(0, folder.record.name_size);
  bytes.remove_prefix(folder.name.size());
  folder.children.resize(folder.record.children);
  return std::ranges::all_of(folder.children,
                             [&](Folder& child) { return read_folder(bytes, child, room - 1); });
}

void FolderScan::write_folder(const Folder& folder, std::string& bytes) {
  Folder::Record record = folder.record;
  record.children = folder.children.size();
  record.name_size = folder.name.size();
  bytes.append(reinterpret_cast<const char*>(&record), sizeof record) += folder.name;
  for (const Folder& child : folder.children) write_folder(child, bytes);
}

void FolderScan::save() try {
  // Writing takes about as long as listing a fiftieth of the folders again.
  if (listed_ < std::max(kFewFolders, count_ / 50) || geteuid() != owner_) return;
  listed_ = 0;
  std::string bytes(kCacheFormat);
  write_folder(tree_, bytes);
  remove_old_caches(private_scratch_root());
  AtomicFile(cache_name()).commit(bytes, 0600);
} catch (const std::runtime_error&) {
  // The next run lists the folders again.
}

}  // namespace cordon
