// The part of ContainerMounts that keeps an image's symlinks from diverting a mount.

#include "backend/container_mounts.hpp"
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

void ContainerMounts::follow_symlinks(const Ways& ways) {
  const Targets all = targets();
  Moves moves;
  for (const auto& [path, way] : ways) {
    if (way.real == path || !all.contains(path) || !lies_in_image(path, all)) continue;
    if (!drop_if_repeated(path, way.real)) moves[path] = way.real;
  }
  Targets filled;
  for (const auto& [target, mount] : mounts_) {
    if (!mount.is_staged || !mount.writable) filled.insert(target);
  }
  check_moves(moves, targets(), filled);
  Mounts moved;
  for (auto& [target, mount] : mounts_) {
    const std::string place = after(moves, all, target);
    if (place != target) mount.moved_from = target;
    const auto [other, is_free] = moved.try_emplace(place, mount);
    if (!is_free) refuse_move(place != target ? target : other->second.moved_from, place);
  }
  mounts_ = std::move(moved);
  for (const auto path : kEnginesFiles) check_engines_way(path, ways.find(path)->second);
  check_engines_way(kFipsFolder, ways.find(kFipsFolder)->second);
}

// The engine's own mounts cannot be moved. Their ways hold only if no mount lies across them.
void ContainerMounts::check_engines_way(std::string_view path, const TreePath& way) const {
  const auto above = shown_at(parent_path(path));
  if (above && above->moved_from.empty()) return;  // the image has no say there
  for (const auto& turn : way.turns) {
    if (is_the_kernels(turn) || shown_at(turn)) refuse_move(path, turn);
  }
  if (way.real == "/" || is_the_kernels(way.real)) refuse_move(path, way.real);
  const auto holder = shown_at(way.real);
  if (!holder) return;
  const auto is_on_way = [&](const auto& link) { return is_within(holder->source, link.first); };
  // Most images link these two into /usr/share, which is a fair thing to grant for reading.
  const bool may_be_shared = path == "/etc/localtime" || path == kFipsFolder;
  const bool is_own = mounts_.contains(way.real) &&
                      (holder->moved_from.empty() ? way.real : holder->moved_from) == path;
  const bool is_harmless = holder->is_staged ? std::none_of(links_.begin(), links_.end(), is_on_way)
                                             : may_be_shared && !holder->writable;
  if (!is_own && !is_harmless) refuse_move(path, way.real);
}

}  // namespace cordon
