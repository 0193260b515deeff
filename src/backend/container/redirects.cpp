// This part of ContainerMounts keeps an image's symlinks from diverting a mount.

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
  for (const auto& [path, resolved_path] : resolved) {
    if (resolved_path.real == path || !all.contains(path) || !lies_in_image(path, all)) continue;
    if (!drop_if_repeated(path, resolved_path.real)) redirects[path] = resolved_path.real;
  }
  Targets not_private;
  for (const auto& [target, mount] : mounts_) {
    if (!mount.is_staged || !mount.writable) not_private.insert(target);
  }
  check_redirects(redirects, targets(), not_private);
  Mounts moved;
  for (auto& [target, mount] : mounts_) {
    const std::string place = redirected(redirects, all, target);
    if (place != target) mount.moved_from = target;
    const auto [other, is_free] = moved.try_emplace(place, mount);
    if (!is_free) refuse_redirect(place != target ? target : other->second.moved_from, place);
  }
  mounts_ = std::move(moved);
  for (const auto path : kEnginesFiles) check_engine_mount(path, resolved.find(path)->second);
  check_engine_mount(kFipsFolder, resolved.find(kFipsFolder)->second);
}

// The engine follows the image's symlinks when it mounts a file of its own, such as /etc/hosts, and
// Cordon cannot move that mount. The symlinks were resolved in the bare image, so this refuses a
// path that passes through one of Cordon's mounts, or that would end on the host's files.
void ContainerMounts::check_engine_mount(std::string_view path,
                                         const TreePath& resolved_path) const {
  const auto above = shown_at(parent_path(path));
  if (above && above->moved_from.empty()) return;  // the image's symlinks are covered there
  for (const auto& passed : resolved_path.via) {
    if (is_kernel_path(passed) || shown_at(passed)) refuse_redirect(path, passed);
  }
  if (resolved_path.real == "/" || is_kernel_path(resolved_path.real))
    refuse_redirect(path, resolved_path.real);
  const auto holder = shown_at(resolved_path.real);
  if (!holder) return;
  const auto passes_link = [&](const auto& link) { return is_within(holder->source, link.first); };
  // Most images link these two into /usr/share, which a policy may well grant for reading.
  const bool may_be_shared = path == "/etc/localtime" || path == kFipsFolder;
  const bool is_own =
      mounts_.contains(resolved_path.real) &&
      (holder->moved_from.empty() ? resolved_path.real : holder->moved_from) == path;
  const bool is_harmless = holder->is_staged
                               ? std::none_of(links_.begin(), links_.end(), passes_link)
                               : may_be_shared && !holder->writable;
  if (!is_own && !is_harmless) refuse_redirect(path, resolved_path.real);
}

}  // namespace cordon
