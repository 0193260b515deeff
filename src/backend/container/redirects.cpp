// The part of ContainerMounts that keeps an image's symlinks from diverting a mount.

#include "backend/container/mounts.hpp"
#include "base/path.hpp"

namespace cordon {

Targets ContainerMounts::targets() const {
  Targets all;
  for (const auto& [target, mount] : mounts_) all.insert(target);
  return all;
}

Targets ContainerMounts::paths_in_image() const {
  Targets paths(kEnginesFiles.begin(), kEnginesFiles.end());
  paths.emplace(kFipsFolder);
  const Targets all = targets();
  for (const auto& target : all) {
    if (lies_in_image(target, all)) paths.insert(target);
  }
  return paths;
}

// A grant that was named through a symlink is mounted twice, and the image may have that link too.
bool ContainerMounts::drop_if_repeated(const std::string& from, const std::string& to) {
  const auto is_inside = [&](const auto& entry) { return is_within(entry.first, from); };
  for (const auto& entry : mounts_) {
    if (!is_inside(entry)) continue;
    const auto& [target, mount] = entry;
    const auto other = shown_at(rebase_path(target, from, to));
    if (!other || other->source != mount.source || other->writable != mount.writable) return false;
  }
  std::erase_if(mounts_, is_inside);
  return true;
}

void ContainerMounts::follow_symlinks(const ResolvedPaths& resolved) {
  const Targets all = targets();
  Redirects redirects;
  for (const auto& [path, target_path] : resolved) {
    if (target_path.real == path || !all.contains(path) || !lies_in_image(path, all)) continue;
    if (!drop_if_repeated(path, target_path.real)) redirects[path] = target_path.real;
  }
  Targets filled;
  for (const auto& [target, mount] : mounts_) {
    if (!mount.is_staged || !mount.writable) filled.insert(target);
  }
  check_redirects(redirects, targets(), filled);
  Mounts moved;
  for (auto& [target, mount] : mounts_) {
    const std::string place = after(redirects, all, target);
    if (place != target) mount.moved_from = target;
    const auto [other, is_free] = moved.try_emplace(place, mount);
    if (!is_free) refuse_redirect(place != target ? target : other->second.moved_from, place);
  }
  mounts_ = std::move(moved);
  for (const auto path : kEnginesFiles) check_engine_mount(path, resolved.find(path)->second);
  check_engine_mount(kFipsFolder, resolved.find(kFipsFolder)->second);
}

// The engine's own mounts cannot be moved. Their ways hold only if no mount lies across them.
void ContainerMounts::check_engine_mount(std::string_view path, const TreePath& target_path) const {
  const auto above = shown_at(parent_path(path));
  if (above && above->moved_from.empty()) return;  // the image has no say there
  for (const auto& turn : target_path.turns) {
    if (is_the_kernels(turn) || shown_at(turn)) refuse_redirect(path, turn);
  }
  if (target_path.real == "/" || is_the_kernels(target_path.real))
    refuse_redirect(path, target_path.real);
  const auto holder = shown_at(target_path.real);
  if (!holder) return;
  const auto is_on_way = [&](const auto& link) { return is_within(holder->source, link.first); };
  // Most images link these two into /usr/share, which is a fair thing to grant for reading.
  const bool may_be_shared = path == "/etc/localtime" || path == kFipsFolder;
  const bool is_own = mounts_.contains(target_path.real) &&
                      (holder->moved_from.empty() ? target_path.real : holder->moved_from) == path;
  const bool is_harmless = holder->is_staged ? std::none_of(links_.begin(), links_.end(), is_on_way)
                                             : may_be_shared && !holder->writable;
  if (!is_own && !is_harmless) refuse_redirect(path, target_path.real);
}

}  // namespace cordon
