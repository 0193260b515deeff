#include "workspace/commits/git_data.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/system.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

constexpr size_t kLongestPath = 2048;
// Git reads these whole, and a sparse file costs nothing to make.
constexpr uint64_t kLargestRef = 4096, kLargestTable = uint64_t{1} << 30;
constexpr uint64_t kAnySize = UINT64_MAX;  // of an object

bool is_lfs_object(std::string_view path) {
  const std::string_view name = base_name(path);
  return is_hex(name, 64) &&
         path == concat("lfs/objects/", name.substr(0, 2), "/", name.substr(2, 2), "/", name);
}

// Returns how large a file of a checkout's folder may be, or nothing if it is not data.
std::optional<uint64_t> size_limit(std::string_view path, bool is_repository) {
  if (path.ends_with(".lock")) return std::nullopt;
  if (path == "HEAD" || path.starts_with("refs/")) return kLargestRef;
  if (path == "index" || folder_of(path) == "reftable" ||
      (path.starts_with("sharedindex.") && folder_of(path).empty())) {
    return kLargestTable;
  }
  if (!is_repository) return std::nullopt;
  if (path == "packed-refs" || path == "shallow" || path == "logs/refs/stash") return kLargestTable;
  // A pack's index says what its objects are called, so that is made anew.
  const bool is_pack =
      folder_of(path) == "objects/pack" && (path.ends_with(".pack") || path.ends_with(".promisor"));
  const bool is_loose = path.starts_with("objects/") && is_loose_object(path.substr(8));
  return is_pack || is_loose || is_lfs_object(path) ? std::optional(kAnySize) : std::nullopt;
}

class DataCopier {
 public:
  DataCopier(const std::string& from, const std::string& to, const GitDataOptions& options)
      : options_(options), cursor_(from), data_{to} {
    const auto keep = [](const std::string& path, bool) { return path.size() < kLongestPath; };
    tree_ = scan_tree(from, {.keep = keep, .unlock = true});
  }

  GitData copy() && {
    enter("", "");
    for (const Entry& entry : tree_.entries) {
      while (ancestors_.size() > 1 && !is_within(entry.path, ancestors_.back().checkout))
        ancestors_.pop_back();
      const std::string& checkout = ancestors_.back().checkout;
      visit(entry, std::string_view(entry.path).substr(checkout.empty() ? 0 : checkout.size() + 1));
    }
    return std::move(data_);
  }

 private:
  struct GitFolder {
    std::string checkout, repository;
  };

  void enter(const std::string& checkout, const std::string& repository) {
    data_.repositories[repository].checkouts.push_back(checkout);
    const std::string folder = path_in(data_.top, checkout);
    make_folders_for(options_.owner, folder + "/refs");
    if (checkout == repository) {
      make_folders_for(options_.owner, folder + "/objects/pack");
    } else {
      create_file(folder + "/commondir", 0644, "../..\n");
      give_to(options_.owner, folder + "/commondir");
    }
    ancestors_.push_back({checkout, repository});
  }

  void visit(const Entry& entry, std::string_view name) {
    const bool in_repository = ancestors_.back().checkout == ancestors_.back().repository;
    if (name.ends_with(kInert) && folder_of(name).empty()) name.remove_suffix(kInert.size());
    const std::string path = path_in(ancestors_.back().checkout, name);
    if (std::ranges::count(kGitOperations, name, &GitOperation::file) > 0) {
      add(concat(path, kInert), nullptr);
    } else if (entry.is_folder()) {
      const Entry* head = tree_.find(entry.path + "/HEAD");
      if (!head || !head->is_file()) return;
      if (in_repository && folder_of(name) == "worktrees") {
        enter(entry.path, std::string(ancestors_.back().repository));
      } else if (name.starts_with("modules/") && tree_.find(entry.path + "/objects")) {
        enter(entry.path, entry.path);
      }
    } else if (entry.is_file() && name == "config") {
      if (entry.stamp.size <= kLargestInput) add(concat(path, kInert), &entry);
    } else if (entry.is_file()) {
      const auto limit = size_limit(name, in_repository);
      const bool is_known = limit == kAnySize && !options_.original.empty() &&
                            path_exists(path_in(options_.original, entry.path));
      if (limit && entry.stamp.size <= *limit && !is_known) add(entry.path, &entry);
    }
  }

  // With no `source`, the file is empty.
  void add(const std::string& path, const Entry* source) {
    const std::string to = path_in(data_.top, path);
    if (path.ends_with(kInert) && path_exists(to)) return;
    if (made_ != parent_path(to)) make_folders_for(options_.owner, made_ = parent_path(to));
    data_.repositories[ancestors_.back().repository].files.push_back(path);
    if (!source) {
      create_file(to, 0644, "");
      return give_to(options_.owner, to);
    }
    if (options_.may_link && link_to(*source, to)) return;
    copy_with_time(cursor_.open(source->path).get(), to, options_.owner);
  }

  bool link_to(const Entry& source, const std::string& to) {
    const auto [folder, name] = NameInFolder(cursor_, source.path);
    if (linkat(folder, name.c_str(), AT_FDCWD, to.c_str(), 0) < 0) return false;
    if (const auto status = try_status(to); status && S_ISREG(status->st_mode)) return true;
    throw SystemError(concat("read ", quote(source.path)), ESTALE);
  }

  const GitDataOptions& options_;
  TreeCursor cursor_;
  Tree tree_;
  GitData data_;
  std::vector<GitFolder> ancestors_;  // the checkouts' folders that the current entry lies in
  std::string made_;
};

bool has_same_content(const std::string& one, const std::string& other) {
  constexpr size_t kPiece = size_t{1} << 20;
  const Fd first = open_file(one, O_RDONLY);
  const Fd second = open_file(other, O_RDONLY);
  if (status_of(first.get()).st_size != status_of(second.get()).st_size) return false;
  for (std::string piece; !(piece = read_all(first.get(), kPiece)).empty();) {
    if (piece != read_all(second.get(), kPiece)) return false;
  }
  return true;
}

}  // namespace

GitData copy_git_data(const std::string& from, const std::string& to,
                      const GitDataOptions& options) {
  // The command may have closed it.
  if (!can_list(from) && errno == EACCES)
    check(fchmodat(AT_FDCWD, from.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW), "open", from);
  return DataCopier(from, to, options).copy();
}

bool has_same_data(const GitData& one, const GitData& other, const std::string& repository,
                   bool but_index) {
  const auto files_of = [&](const GitData& data) {
    const auto found = data.repositories.find(repository);
    Strings files = found == data.repositories.end() ? Strings() : found->second.files;
    std::erase_if(files, [&](const std::string& path) {
      const bool is_ref = path.starts_with("refs/") || path.find("/refs/") != std::string::npos;
      return but_index && !is_ref && (base_name(path) == "index" || path.ends_with(kInert));
    });
    std::ranges::sort(files);
    return files;
  };
  const Strings files = files_of(one);
  return files == files_of(other) && std::ranges::all_of(files, [&](const auto& path) {
           return has_same_content(path_in(one.top, path), path_in(other.top, path));
         });
}

bool is_loose_object(std::string_view path) {
  return is_hex(folder_of(path), 2) && (is_hex(path.substr(3), 38) || is_hex(path.substr(3), 62));
}

void make_folders_for(const std::optional<Identity>& owner, const std::string& path) {
  if (mkdir(path.c_str(), 0777) < 0) {
    if (errno == EEXIST) return;
    if (errno != ENOENT) throw_errno("make the folder", path);
    make_folders_for(owner, std::string(parent_path(path)));
    check(mkdir(path.c_str(), 0777), "make the folder", path);
  }
  give_to(owner, path);
}

void copy_with_time(int from, const std::string& to, const std::optional<Identity>& owner) {
  const struct stat status = status_of(from);
  const mode_t mode = (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR;
  const Fd file = open_file(to, O_WRONLY | O_CREAT | O_EXCL, mode);
  copy_content(from, status, file.get());
  const std::array times{modified_time(status), modified_time(status)};
  check(futimens(file.get(), times.data()), "set the time of", to);
  if (owner) check(fchown(file.get(), owner->uid, owner->gid), "set the owner of", to);
}

Fd open_real_folder(const std::string& path) {
  Fd folder = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (path_of(folder.get()) != path) throw SystemError(concat("open ", quote(path)), ELOOP);
  return folder;
}

void put_in_place(int from, const std::string& to, bool keeps_mode) {
  const Fd folder = open_real_folder(std::string(parent_path(to)));
  const std::string name(base_name(to));
  // What a kill leaves is replaced by the next attempt.
  const std::string draft = concat("tmp_", name.substr(0, 200), ".lock");
  remove_tree(draft, folder.get());
  const struct stat status = status_of(from);
  const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL, 0666, folder.get());
  try {
    copy_content(from, status, file.get());
    if (keeps_mode) {  // a file system may have none
      [[maybe_unused]] const int result = fchmod(file.get(), status.st_mode & ACCESSPERMS);
    }
    const std::array times{modified_time(status), modified_time(status)};
    check(futimens(file.get(), times.data()), "set the time of", to);
    check(renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()), "write", to);
  } catch (...) {
    remove_tree(draft, folder.get());
    throw;
  }
}

void restore_time(const std::string& index, const struct stat& former) {
  const std::array times{modified_time(former), modified_time(former)};
  check(utimensat(AT_FDCWD, index.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set the time of",
        index);
}

}  // namespace cordon
