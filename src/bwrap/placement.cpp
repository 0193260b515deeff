#include "bwrap/placement.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "bwrap/failure.hpp"
#include "confine/mount_api.hpp"

namespace cordon::bwrap {
namespace {

constexpr int kMostLinks = 40;

// Goes down from the root a name at a time. The kernel follows no symlink and sees no "..".
class Walk {
 public:
  explicit Walk(int root) : root_(root) {}

  const std::string& path() const { return path_; }
  int folder() const { return folder_ ? folder_.get() : root_; }

  // Takes one call where `path` is normal, exists and has no symlink in it, and fails otherwise.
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

void make_target(int folder, const std::string& name, const Placement& place) {
  const bool wants_folder = place.need == Placement::kFolderTarget;
  if (place.need != Placement::kExistingTarget) {
    const int made = wants_folder ? mkdirat(folder, name.c_str(), place.folder_mode)
                                  : mknodat(folder, name.c_str(), S_IFREG | 0444, 0);
    if (made == 0) return;
    if (errno != EEXIST) throw Failure(place.unreachable + place.target, errno);
  }
  struct stat status {};
  must(fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW),
       place.unreachable + place.target);
  if (S_ISLNK(status.st_mode)) throw Failure(place.at_symlink);
  if (place.need == Placement::kExistingTarget || wants_folder == S_ISDIR(status.st_mode)) return;
  throw Failure(
      concat("Destination is not a ", wants_folder ? "directory " : "file ", place.target));
}

}  // namespace

std::string reach_target(int root, const Placement& place) {
  const std::string& target = place.target;
  std::vector<std::string_view> names = split(target, '/');
  std::string last = ".";
  if (!names.empty() && names.back() != "..") {
    last = names.back();
    names.pop_back();
  }
  Walk walk(root);
  const bool makes = place.need != Placement::kExistingTarget;
  try {
    const bool is_normal = target.starts_with('/') && normal_path(target) == target;
    if (!is_normal || !walk.jump(std::string(parent_path(target)))) {
      for (const auto name : names) {
        walk.descend(name, makes ? std::optional(place.parent_mode) : std::nullopt);
      }
    }
  } catch (const SystemError& error) {
    throw Failure((makes ? "Can't mkdir parents for " : place.unreachable) + target, error.code());
  }
  if (place.need != Placement::kParentOnly) make_target(walk.folder(), last, place);
  return last == "." ? walk.path() : join_path(walk.path(), last);
}

}  // namespace cordon::bwrap
