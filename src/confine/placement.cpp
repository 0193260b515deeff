#include "confine/placement.hpp"

#include <sys/stat.h>

#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

constexpr int kMostLinks = 40;

// Goes down from the root a name at a time. The kernel follows no symlink and sees no "..".
class Walk {
 public:
  explicit Walk(int root) : root_(root) {}

  const std::string& path() const { return path_; }
  int folder() const { return folder_ ? folder_.get() : root_; }

  // The usual case, in one call: `path` is normal, exists and has no symlink in it.
  bool jump(const std::string& path) {
    Fd found = path == "/" ? Fd() : find_exact(root_, path.substr(1) + "/.");
    if (!found && path != "/") return false;
    path_ = path;
    folder_ = std::move(found);
    return true;
  }

  // Folders that a symlink names are never made.
  void descend(std::string_view name, std::optional<mode_t> make) {
    if (name == ".") return;
    if (name == "..") {
      if (!jump(std::string(parent_path(path_)))) throw_errno("open", path_);
      return;
    }
    const std::string entry(name);
    if (make && mkdirat(folder(), entry.c_str(), *make) < 0 && errno != EEXIST) {
      throw_errno("create", entry);
    }
    if (const auto link = read_link(entry, folder())) {
      if (++links_ > kMostLinks) throw SystemError("follow a symlink", ELOOP);
      if (link->starts_with('/')) jump("/");
      for (const auto part : split(*link, '/')) descend(part, std::nullopt);
      return;
    }
    folder_ = open_file(entry, O_PATH | O_NOFOLLOW | O_DIRECTORY, 0, folder());
    path_ = join_path(path_, name);
  }

 private:
  const int root_;
  std::string path_ = "/";
  Fd folder_;
  int links_ = 0;
};

void make_target(int folder, const std::string& name, const Placement& placement) {
  const bool wants_folder = placement.need == Placement::kFolder;
  if (placement.need != Placement::kExisting) {
    const int made = wants_folder ? mkdirat(folder, name.c_str(), placement.mode)
                                  : mknodat(folder, name.c_str(), S_IFREG | placement.mode, 0);
    if (made == 0) return;
    if (errno != EEXIST) throw PlacementError(PlacementError::kCreate, errno);
  }
  struct stat status {};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
    throw PlacementError(PlacementError::kCreate, errno);
  }
  if (S_ISLNK(status.st_mode)) throw PlacementError(PlacementError::kIsSymlink, ELOOP);
  if (placement.need == Placement::kExisting || wants_folder == S_ISDIR(status.st_mode)) return;
  throw PlacementError(wants_folder ? PlacementError::kNotFolder : PlacementError::kNotFile,
                       EINVAL);
}

}  // namespace

std::string reach_target(int root, const std::string& target, const Placement& placement) {
  std::vector<std::string_view> names = split(target, '/');
  std::string last = ".";
  if (!names.empty() && names.back() != "..") {
    last = names.back();
    names.pop_back();
  }
  Walk walk(root);
  const bool makes = placement.need != Placement::kExisting;
  try {
    const bool is_normal = target.starts_with('/') && normal_path(target) == target;
    if (!is_normal || !walk.jump(std::string(parent_path(target)))) {
      for (const auto name : names) {
        walk.descend(name, makes ? std::optional(placement.parent_mode) : std::nullopt);
      }
    }
  } catch (const SystemError& error) {
    throw PlacementError(makes ? PlacementError::kParents : PlacementError::kCreate, error.code());
  }
  if (placement.need != Placement::kParent) make_target(walk.folder(), last, placement);
  return last == "." ? walk.path() : join_path(walk.path(), last);
}

}  // namespace cordon
