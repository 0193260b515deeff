#include "workspace/copy/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/copy/overlay.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/interruption.hpp"
#include "workspace/system.hpp"

namespace cordon {
namespace {

std::array<timespec, 2> times_of(const Entry& entry) {
  return {timespec{0, UTIME_OMIT}, timespec_of(entry.stamp.modified_ns)};
}

// One thread's part in a copy. It leaves each entry with the stamp of its copy.
class Copier {
 public:
  Copier(const std::string& source, const std::string& destination, bool owners_too)
      : from_(source), to_(destination), owners_too_(owners_too) {}

  // Returns true if the copy shares the original's blocks.
  bool copy_file(Entry& entry) {
    struct stat status {};
    Fd original;
    try {
      original = from_.open(entry.path, &status);
    } catch (const SystemError& error) {
      // What the caller cannot read, its command could not have read either.
      if (error.code() != EACCES && !means_gone(error.code())) throw;
      entry.stamp = {};
      return false;
    }
    const Fd file = open_copy(entry, O_WRONLY | O_CREAT | O_EXCL);
    const bool shares_blocks = copy_content(original.get(), status, file.get());
    finish(entry, file);
    return shares_blocks;
  }

  void copy_link(Entry& entry) {
    const int folder = folder_for(entry);
    const std::string name(base_name(entry.path));
    const char* link = name.c_str();
    const auto target = read_link(name, from_.folder(folder_of(entry.path)));
    if (!target) {
      entry.stamp = {};
      return;
    }
    check(symlinkat(target->c_str(), folder, link), "copy", entry.path);
    if (owners_too_) {
      check(fchownat(folder, link, entry.owner.uid, entry.owner.gid, AT_SYMLINK_NOFOLLOW),
            "copy the owner of", entry.path);
    }
    check(utimensat(folder, link, times_of(entry).data(), AT_SYMLINK_NOFOLLOW), "copy the time of",
          entry.path);
    struct stat status {};
    check(fstatat(folder, link, &status, AT_SYMLINK_NOFOLLOW), "inspect", entry.path);
    entry.stamp = stamp_of(status);
  }

  void finish_folder(Entry& entry) { finish(entry, open_copy(entry, O_RDONLY | O_DIRECTORY)); }

 private:
  int folder_for(const Entry& entry) {
    return check(to_.folder(folder_of(entry.path)), "copy", entry.path);
  }

  Fd open_copy(const Entry& entry, int flags) {
    return open_file(std::string(base_name(entry.path)), flags, 0600, folder_for(entry));
  }

  void finish(Entry& entry, const Fd& copy) const {
    copy_attributes(entry, copy.get(), owners_too_);
    entry.stamp = stamp_of(status_of(copy.get()));
  }

  TreeCursor from_, to_;
  bool owners_too_;
};

// Writes where `to` stands. A file that has shrunk meanwhile ends it early.
void copy_range(int from, off_t at, off_t end, int to) {
  constexpr size_t kPiecesBetweenChecks = 8;
  std::array<char, 131072> buffer;
  for (size_t pieces = 1; at < end; ++pieces) {
    const size_t wanted = std::min<off_t>(end - at, buffer.size());
    const ssize_t got =
        check(retry([&] { return pread(from, buffer.data(), wanted, at); }), "copy a file");
    if (got == 0) break;
    write_all(to, {buffer.data(), static_cast<size_t>(got)});
    at += got;
    if (pieces % kPiecesBetweenChecks == 1) stop_if_asked();
  }
}

// Holes stay holes, or a sparse file could fill the disk.
void copy_sparse(int from, off_t end, int to) {
  off_t at = 0;
  while (at < end && (at = lseek(from, at, SEEK_DATA)) >= 0) {
    const off_t hole = check(lseek(from, at, SEEK_HOLE), "copy a file");
    check(lseek(to, at, SEEK_SET), "copy a file");
    copy_range(from, at, std::min(hole, end), to);
    at = hole;
    stop_if_asked();
  }
  if (at < 0 && errno != ENXIO) throw_errno("copy a file");
  check(ftruncate(to, end), "copy a file");
}

}  // namespace

bool copy_content(int from, const struct stat& status, int to) {
  if (status.st_size == 0) return false;
  if (share_blocks(from, to)) return true;
  if (stored_bytes(status) < static_cast<uint64_t>(status.st_size)) {
    copy_sparse(from, status.st_size, to);
  } else {
    copy_range(from, 0, status.st_size, to);
  }
  return false;
}

Pieces in_one_piece(std::string_view content) {
  return [content]() mutable { return std::exchange(content, {}); };
}

void create_file(const std::string& path, mode_t mode, const Pieces& content) {
  if (S_ISLNK(mode)) {
    check(symlink(std::string(content()).c_str(), path.c_str()), "make", path);
    return;
  }
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode & ACCESSPERMS);
  for (std::string_view piece; !(piece = content()).empty();) write_all(file.get(), piece);
}

void create_file(const std::string& path, mode_t mode, std::string_view content) {
  create_file(path, mode, in_one_piece(content));
}

void give_to(const std::optional<Identity>& owner, const std::string& path) {
  if (owner) check(lchown(path.c_str(), owner->uid, owner->gid), "set the owner of", path);
}

void copy_attributes(const Entry& entry, int file, bool owner_too) {
  if (owner_too) {
    check(fchown(file, entry.owner.uid, entry.owner.gid), "copy the owner of", entry.path);
  }
  const mode_t mode = (entry.stamp.mode & ACCESSPERMS) | (entry.is_folder() ? S_IRWXU : 0);
  check(fchmod(file, mode), "copy the mode of", entry.path);
  check(futimens(file, times_of(entry).data()), "copy the time of", entry.path);
}

bool copy_tree(Tree& tree, const std::string& destination, bool owners_too) {
  auto& entries = tree.entries;
  const Fd top = open_file(destination, O_RDONLY | O_DIRECTORY);
  for (const Entry& entry : entries) {
    if (!entry.is_folder()) continue;
    stop_if_asked();
    if (mkdirat(top.get(), entry.path.c_str(), S_IRWXU) < 0 && errno != EEXIST)
      throw_errno("copy", entry.path);
  }
  const auto for_each_entry = [&](const std::function<void(Copier&, Entry&)>& work) {
    in_parallel(entries.size(), [&](size_t first, size_t end) {
      Copier copier(tree.top, destination, owners_too);
      for (Entry& entry : std::span(entries).subspan(first, end - first)) work(copier, entry);
    });
  };
  std::atomic<bool> shares_blocks = false;
  for_each_entry([&](Copier& copier, Entry& entry) {
    if (entry.is_link()) copier.copy_link(entry);
    if (entry.is_file() && copier.copy_file(entry)) shares_blocks = true;
  });
  // This comes last, since filling a folder changes its time.
  for_each_entry([](Copier& copier, Entry& entry) {
    if (entry.is_folder()) copier.finish_folder(entry);
  });
  std::erase_if(entries, [](const Entry& entry) {
    return !entry.is_folder() && !entry.is_file() && !entry.is_link();
  });
  tree.top = destination;
  return shares_blocks;
}

void mirror_tree(Tree tree, const std::string& to, bool for_root) {
  const std::string from = tree.top;
  // A folder comes before its entries, so no symlink is left on the way to any.
  std::string_view new_folder;
  for (const Entry& entry : tree.entries) {
    if (!new_folder.empty() && is_within(entry.path, new_folder)) continue;
    const auto held = try_status(path_in(to, entry.path));
    if (held && entry.is_folder() && S_ISDIR(held->st_mode)) continue;
    if (held) remove_tree(path_in(to, entry.path));
    new_folder = entry.path;
  }
  Strings whiteouts;  // commands can make no other device
  for (const Entry& entry : tree.entries) {
    if (S_ISCHR(entry.stamp.mode)) whiteouts.push_back(path_in(to, entry.path));
  }
  copy_tree(tree, to, for_root);
  for (const auto& path : whiteouts) check(mknod(path.c_str(), S_IFCHR, 0), "copy", path);
  for (const Entry& entry : tree.entries) {
    if (!entry.is_folder()) continue;
    for (const char* mark : {kOpaque, kRedirect}) {
      const auto value = overlay_mark(path_in(from, entry.path), mark, for_root);
      if (value) set_overlay_mark(path_in(to, entry.path), mark, *value, for_root);
    }
    // The overlay of a writable root marks folders as an ordinary user's does, whoever runs it.
    if (for_root && overlay_mark(path_in(from, entry.path), kOpaque, false) == "y") {
      set_overlay_mark(path_in(to, entry.path), kOpaque, "y", false);
    }
  }
}

}  // namespace cordon
