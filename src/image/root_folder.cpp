#include "image/root_folder.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"

namespace cordon {

bool can_hold_a_root(const std::string& folder) {
  struct statfs system {};
  check(statfs(folder.c_str(), &system), "inspect", folder);
  return system.f_type != OVERLAYFS_SUPER_MAGIC && system.f_type != NFS_SUPER_MAGIC &&
         (getxattr(folder.c_str(), "user.cordon", nullptr, 0) >= 0 || errno == ENODATA);
}

void prepare_root_folder(const std::string& folder, const ImageReference& image) {
  make_folders(folder);
  if (!can_hold_a_root(folder)) {
    throw Refusal(concat("--writable-root needs an overlay, and none can write to ",
                         quote(parent_path(folder))),
                  "put /var/tmp on a local disk; in a container, mount a volume there");
  }
  if (symlink(image.text().c_str(), (folder + "/image").c_str()) < 0 && errno != EEXIST) {
    throw_errno("write to", folder);
  }
  if (image_of_root(folder).hex != image.hex) {
    throw Refusal("a writable root cannot move to another image", "keep to one image");
  }
}

std::vector<Fd> hold_entries_of(const std::string& folder) {
  constexpr size_t kMostHeld = 100;
  std::vector<Fd> held;
  const auto enter = [&](int parent, const std::string& name) {
    if (held.size() >= kMostHeld) return Fd();
    Fd entry(openat(parent, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!entry) return Fd();
    // The overlay closes its work folder even to the owner.
    if (name == "work" && S_ISDIR(status_of(entry.get()).st_mode)) {
      chmod(descriptor_path(entry.get()).c_str(), S_IRWXU);
    }
    return Fd(openat(held.emplace_back(std::move(entry)).get(), ".", O_DIRECTORY | O_CLOEXEC));
  };
  try {
    walk_tree(folder, AT_FDCWD, {enter});
  } catch (const SystemError&) {
    // Fewer will do.
  }
  return held;
}

ImageReference image_of_root(const std::string& folder) {
  const auto link = folder.empty() ? std::nullopt : read_link(folder + "/image");
  if (!link) {
    throw Refusal("the sandbox has no writable root", "start it with --image and --writable-root");
  }
  return parse_image_reference(*link);
}

}  // namespace cordon
