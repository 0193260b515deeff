#include "backend/native/disk_layers.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/resolver.hpp"

namespace cordon {
namespace {

bool can_hold_layers(const Fd& file) {
  struct statfs system {};
  return file && fstatfs(file.get(), &system) == 0 && system.f_type != OVERLAYFS_SUPER_MAGIC &&
         (fgetxattr(file.get(), "user.cordon", nullptr, 0) >= 0 || errno == ENODATA);
}

}  // namespace

std::optional<ScratchFolder> move_layers_to_disk_if_needed(Plan& plan) {
  std::vector<CopyOnWrite*> in_memory;
  for (Rule& rule : plan.rules) {
    auto* overlay = std::get_if<CopyOnWrite>(&rule.action);
    if (overlay && overlay->layers.empty()) in_memory.push_back(overlay);
  }
  if (plan.root != RootMethod::kNotRoot || in_memory.empty() || can_hold_layers(memory_file())) {
    return std::nullopt;
  }
  const std::string disk(parent_path(scratch_root()));
  if (access(disk.c_str(), W_OK) < 0 ||
      !can_hold_layers(Fd(open(disk.c_str(), O_RDONLY | O_CLOEXEC)))) {
    return std::nullopt;
  }
  ScratchFolder scratch;
  const std::string real = Resolver().resolve(scratch.path()).real;
  for (CopyOnWrite* overlay : in_memory) overlay->layers = real;
  return scratch;
}

}  // namespace cordon
