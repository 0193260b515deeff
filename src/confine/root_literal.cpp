// The mount engine's steps that only a literal plan has. Their targets have been placed.

#include <sys/stat.h>

#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "confine/placement.hpp"
#include "confine/root.hpp"

namespace cordon {
namespace {

constexpr uint64_t kUntrusted = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

std::string name_in_parent(const std::string& target) {
  return target == "/" ? "." : std::string(base_name(target));
}

void copy_into(int file, int from) try {
  for (std::string part; !(part = read_all(from, size_t{1} << 20)).empty();) write_all(file, part);
} catch (const SystemError& error) {
  throw PlacementError(PlacementError::kWrite, error.code());
}

}  // namespace

void RootBuilder::apply(const std::string& target, const Literal& literal) {
  std::visit([&](const auto& action) { apply(target, action); }, literal);
}

void RootBuilder::apply(const std::string& target, const Folder&) {
  if (plan_.placements.empty()) folder_at(target);
}

void RootBuilder::apply(const std::string& target, const ExactSymlink& link) {
  const int folder = folder_at(std::string(parent_path(target)));
  const std::string name = name_in_parent(target);
  if (symlinkat(link.to.c_str(), folder, name.c_str()) == 0) return;
  if (errno != EEXIST) throw_errno("make the symlink", target);
  const auto found = read_link(name, folder);
  if (!found) throw PlacementError(PlacementError::kNotSymlink, EEXIST);
  if (*found != link.to) throw PlacementError(PlacementError::kOtherSymlink, EEXIST, *found);
}

void RootBuilder::apply(const std::string& target, const CopiedFile& copy) {
  const Fd file =
      open_file(name_in_parent(target), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NOCTTY,
                copy.mode, folder_at(std::string(parent_path(target))));
  copy_into(file.get(), copy.from);
}

void RootBuilder::apply(const std::string& target, const CopiedMount& copy) {
  const std::string name = concat(++staged_);
  copy_into(open_file(name, O_WRONLY | O_CREAT, copy.mode, staging_.get()).get(), copy.from);
  mount_at(target, clone_staged(name, kUntrusted | (copy.read_only ? MOUNT_ATTR_RDONLY : 0)),
           false);
}

void RootBuilder::apply(const std::string& target, const Chmod& change) {
  check(chmod(descriptor_path(find_target(target).get()).c_str(), change.mode), "chmod", target);
}

// With mount(2), because the newer calls take no option that is longer than 255 bytes.
void RootBuilder::apply(const std::string& target, const NewFileSystem& system) {
  const bool is_root = target == "/";
  const std::string staged = is_root ? stage_folder(0755) : "";
  const Fd point = is_root ? open_exact(staging_.get(), staged) : find_target(target);
  check(mount(system.type.c_str(), descriptor_path(point.get()).c_str(), system.type.c_str(),
              system.trusted ? 0 : MS_NOSUID | MS_NODEV, system.options.c_str()),
        "mount", system.type);
  if (is_root) mount_at(target, clone_tree(staging_.get(), staged.c_str()), true);
}

void RootBuilder::apply(const std::string& target, const Layers& layers) {
  std::vector<Fd> opened;
  const auto path_of = [&](const std::string& folder) {
    opened.push_back(folder.empty() ? open_exact(staging_.get(), stage_folder(0755))
                                    : open_exact(AT_FDCWD, folder));
    return descriptor_path(opened.back().get());
  };
  std::string options = "userxattr,";
  if (layers.writable) {
    options += concat("upperdir=", path_of(layers.upper), ",workdir=", path_of(layers.work), ",");
  }
  Strings lower;
  for (const auto& folder : layers.lower) lower.push_back(path_of(folder));
  options += "lowerdir=" + join(lower, ":");
  // The kernel would cut it short, and leave layers out.
  if (options.size() >= 4096) throw SystemError("mount overlay", E2BIG);
  apply(target, NewFileSystem{"overlay", options});
}

void RootBuilder::apply(const std::string& target, const GuardProc&) {
  const Fd folder = find_target(target);
  for (const char* name : {"sys", "sysrq-trigger", "irq", "bus"}) {
    if (faccessat(folder.get(), name, W_OK, 0) == 0) {
      apply(join_path(target, name), Protect{});
    } else if (errno != EACCES && errno != ENOENT && errno != EROFS) {
      throw_errno("inspect", name);
    }
  }
}

void RootBuilder::apply(const std::string& target, const SameAs& same) {
  struct stat wanted {};
  struct stat found {};
  check(fstat(same.descriptor, &wanted), "inspect a descriptor");
  check(fstat(find_target(target).get(), &found), "inspect", target);
  if (wanted.st_dev != found.st_dev || wanted.st_ino != found.st_ino) {
    throw SystemError("bind a descriptor", ESTALE);
  }
}

}  // namespace cordon
