#include "supervise/guard/guard_tree.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "supervise/guard/folder_events.hpp"

namespace cordon {
namespace {

// A file watcher in the sandbox may open a saved file before its guard is back. It has this long to
// close the file again.
constexpr uint64_t kOpenFileGraceMs = 2000;
constexpr std::string_view kHeld = "the command got hold of it before its guard was back";

bool shows_same_path(const LivePlace& place, const Action& action) {
  const auto* show = std::get_if<Show>(&action);
  return show && show->source == place.host_path && show->access != Access::kDevice;
}

bool needs_spare(const LivePlace& place, const Action& action) {
  return is_one_of<Private, CopyOnWrite, ShowPublic, Show>(action) &&
         !shows_same_path(place, action);
}

bool has_to_be_read_only(const Action& action) {
  if (const auto* show = std::get_if<Show>(&action)) return show->access != Access::kWrite;
  if (const auto* protect = std::get_if<Protect>(&action)) return protect->read_only;
  return !is_one_of<Private, CopyOnWrite>(action);
}

// The host has changed the path again, and the event for that is on its way.
bool has_changed_again(const SystemError& error) {
  return error.code() == ENOENT || error.code() == ELOOP || error.code() == ENOTDIR;
}

}  // namespace

GuardLost::GuardLost(std::string host_path, std::string_view why)
    : std::runtime_error(concat(quote(host_path), " changed during the run, and ", why)),
      path(std::move(host_path)) {}

GuardTree::GuardTree(Mounter& mounter, const GuardList& list, GitSanitizer& sanitizer,
                     std::function<void(const std::string&, const GitView&)> on_git_view)
    : mounter_(mounter), sanitizer_(sanitizer), list_(list), on_git_view_(std::move(on_git_view)) {
  for (const auto& [place, action] : list.guards()) {
    Node& node = node_at(place);
    node.guard = action;
    node.was_up = true;
  }
}

GuardTree::Node& GuardTree::node_at(const LivePlace& place) {
  const auto [entry, is_new] = nodes_.try_emplace(place.target);
  Node& node = entry->second;
  if (!is_new) return node;
  node.place = place;
  node.is_pinned = list_.is_pinned(place.target);
  if (place.target == place.top) return node;
  LivePlace above = place;
  above.target = parent_path(place.target);
  above.host_path = parent_path(place.host_path);
  node.parent = &node_at(above);
  node.parent->children.push_back(&node);
  return node;
}

void GuardTree::add(const std::string& host_path, const Action& action) {
  for (const LivePlace& place : list_.places_of(host_path)) {
    if (std::holds_alternative<Protect>(action) && !place.is_writable) continue;
    if (Node& node = node_at(place); !node.guard) node.guard = action;
  }
}

void GuardTree::add_submodule(const std::string& tree, bool is_new) {
  if (sanitizer_.is_exempt(tree + "/.git")) return;
  for (const LivePlace& place : list_.places_of(tree)) {
    if (!place.is_writable) continue;
    Node& node = node_at(place);
    node.guard.reset();  // the plan has one on the folder if that is empty
    node.is_submodule = true;
    node.was_up = is_new;
  }
  add(tree + "/.git", Protect{});
}

void GuardTree::remove_submodule(const std::string& tree) {
  for (const LivePlace& place : list_.places_of(tree)) {
    const auto node = nodes_.find(place.target);
    if (node == nodes_.end() || !std::exchange(node->second.is_submodule, false)) continue;
    make_submodule_writable(node->second);
  }
}

void GuardTree::check_all(const std::function<void()>& urgent_work) {
  // The nodes are sorted by path, so a folder comes before what is in it.
  for (auto& entry : nodes_) {
    Node& node = entry.second;
    if (!node.parent || !node.children.empty()) visit(node, true);
    if (urgent_work) urgent_work();
  }
  pin_new_folders();
}

void GuardTree::check_folder(int descriptor) {
  const auto found = by_descriptor_.find(descriptor);
  if (found == by_descriptor_.end()) return;
  visit(*found->second, true);
  pin_new_folders();
}

void GuardTree::visit(Node& node, bool has_event) {
  SandboxEntry found;
  try {
    found = mounter_.find(node.place.target);
    update_node(node, found, has_event);
  } catch (const SystemError& error) {
    if (has_changed_again(error)) return note_missing(node);
    // The kernel answers EINVAL for a mount that it has dropped since it was found.
    if (error.code() == EINVAL) {
      const SandboxEntry now = mounter_.find(node.place.target);
      if (!now.place || now.mount != found.mount || now.inode != found.inode)
        return note_missing(node);
    }
    throw GuardLost(node.place.host_path, concat("its guard cannot be put back: ", error.what()));
  }
}

void GuardTree::update_node(Node& node, SandboxEntry& found, bool has_event) {
  // If the guard was down before this first look, the folders above it may be new as well.
  if (node.guard && !node.is_known && !found.is_mount) {
    for (Node* above = node.parent; above; above = above->parent) above->is_pinned = false;
  }
  if (!found.place) return note_missing(node);
  const bool is_new = node.is_known && found.inode != node.inode;
  if (is_new) node.is_pinned = false;
  if (node.guard) restore_guard(node, found);
  if (node.is_submodule && found.is_folder && (is_new || has_event || !node.watched))
    make_submodule_read_only(node, found, is_new);
  if (!found.place) return note_missing(node);
  const bool is_same = node.watched && found.inode == node.inode && found.mount == node.mount;
  node.is_known = true;
  node.inode = found.inode;
  node.mount = found.mount;
  if (is_same && !has_event) return;
  visit_children(node, found, is_same);
  if (node.is_submodule && mounter_.find(node.place.target + "/.git").is_mount)
    make_submodule_writable(node);
}

void GuardTree::visit_children(Node& node, const SandboxEntry& found, bool is_watched) {
  const bool is_recent = recent_.contains(node.place.target);
  if (!is_watched) stop_watching(node);
  if (!found.is_folder) {
    for (Node* child : node.children) note_missing(*child);
    return;
  }
  if (node.children.empty() && !is_recent) return;
  if (!node.watched) {
    node.watched = Fd(openat(found.place.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!node.watched && errno != EACCES) throw_errno("watch", node.place.host_path);
    if (node.watched) by_descriptor_[node.watched.get()] = &node;
  }
  // Whoever opened a path while its guard was down may still write to it.
  const auto may_be_open = [&](const Node* child) { return recent_.contains(child->place.target); };
  const auto wants_content = [&] {
    return is_recent || std::ranges::any_of(node.children, may_be_open);
  };
  const bool with_content = wants_content();
  if (node.watched) FolderEvents::expect(node.watched, with_content);
  for (Node* child : node.children) visit(*child, false);
  if (is_recent) sanitize(node);
  if (!with_content && wants_content()) visit_children(node, found, true);
}

void GuardTree::stop_watching(Node& node) {
  by_descriptor_.erase(node.watched.get());
  node.watched.reset();
}

void GuardTree::note_missing(Node& node) {
  stop_watching(node);
  node.is_known = true;
  node.inode = 0;
  if (node.guard && node.was_up) sanitizer_.mark_exposed(node.place.host_path);
  // It may be a symlink now, or lie beyond one.
  if (node.guard) sanitize(node);
  for (Node* child : node.children) note_missing(*child);
}

void GuardTree::restore_guard(Node& node, SandboxEntry& found) {
  if (!found.is_mount || (has_to_be_read_only(*node.guard) && !found.is_read_only())) {
    put_guard(node, found);
    if (node.was_up) sanitizer_.mark_exposed(node.place.host_path);
    node.was_up = true;
    note_put_back(node);
    found = mounter_.find(node.place.target);
  } else if (!node.is_known) {
    node.links = found.links;
  }
  if (!node.spare && needs_spare(node.place, *node.guard) && found.is_mount) {
    node.spare = mounter_.copy_of(found.place);
  }
  if (recent_.contains(node.place.target)) sanitize(node);
}

void GuardTree::put_guard(Node& node, const SandboxEntry& found) {
  const Action& action = *node.guard;
  const LivePlace& place = node.place;
  const auto* text = std::get_if<Generate>(&action);
  const auto* protect = std::get_if<Protect>(&action);
  const bool is_view = std::holds_alternative<GitView>(action);
  if (found.is_folder && (is_view || (protect && base_name(place.host_path) == ".git"))) {
    mounter_.put(mounter_.empty_folder(), found.place);
    on_git_view_(place.target, {place.host_path, place.acts_as});
  } else if (protect || is_view) {
    mounter_.put_copy(found.place, !protect || protect->read_only);
  } else if (shows_same_path(place, action)) {
    const Show& show = std::get<Show>(action);
    mounter_.put(mounter_.from_host(sanitizer_.now(show.source), show.access == Access::kWrite,
                                    show.acts_as),
                 found.place);
  } else if (node.spare && S_ISDIR(status_of(node.spare.get()).st_mode) == found.is_folder) {
    mounter_.put(node.spare, found.place);
    node.spare.reset();
  } else if (needs_spare(place, action) && !node.spare) {
    throw GuardLost(place.host_path, "what was mounted there has gone with it");
  } else {
    // This is a mask, or a mount of the wrong type for what now has the path.
    mounter_.put(
        found.is_folder ? mounter_.empty_folder() : mounter_.file(text ? text->content : ""),
        found.place);
  }
}

// A folder that had other files and no .git at the start stays writable until it gets a .git.
void GuardTree::make_submodule_read_only(Node& node, SandboxEntry& found, bool is_new) {
  if (found.is_read_only()) {
    node.was_up = true;
    return;
  }
  const SandboxEntry git = mounter_.find(node.place.target + "/.git");
  node.was_up = node.was_up || path_exists(".git", found.place.get());
  if (git.is_mount || !(is_new || node.was_up)) return;
  mounter_.put_copy(found.place, /*read_only=*/true);
  node.was_up = true;
  note_put_back(node);
  found = mounter_.find(node.place.target);
}

void GuardTree::make_submodule_writable(Node& node) {
  const SandboxEntry found = mounter_.find(node.place.target);
  const SandboxEntry above = mounter_.find(node.parent->place.target);
  if (!found.is_mount || !found.is_read_only() || !above.place || above.is_read_only()) return;
  mounter_.make_writable(found.place);
  recent_.erase(node.place.target);
}

void GuardTree::sanitize(const Node& node) {
  if (!sanitizer_.has_work()) return;
  const std::string& path = node.place.host_path;
  const uint64_t before = sanitizer_.quarantine().times_undone();
  if (node.is_submodule) sanitizer_.check_tree(path, /*is_entered=*/true);
  if (base_name(path) == ".git")
    sanitizer_.check_tree(std::string(parent_path(path)), /*is_entered=*/true);
  sanitizer_.check_configured(path);
  if (node.is_held && sanitizer_.quarantine().times_undone() != before)
    throw GuardLost(path, kHeld);
}

void GuardTree::note_put_back(Node& node) {
  to_pin_.insert(&node);
  const auto* protect = node.guard ? std::get_if<Protect>(&*node.guard) : nullptr;
  if (protect && !protect->read_only) return;  // it only keeps a folder in place
  node.is_held = false;
  ++put_back_[node.place.host_path];
  recent_[node.place.target] = monotonic_ms();
}

// Keeps the command from renaming the folders above a guard. This comes after the guards, since it
// takes longer and is less urgent.
void GuardTree::pin_new_folders() {
  for (const Node* guarded : std::exchange(to_pin_, {})) {
    if (!guarded->place.is_writable) continue;
    for (Node* node = guarded->parent; node && node->parent; node = node->parent) {
      if (node->is_pinned || node->guard) continue;
      try {
        mounter_.pin(sanitizer_.now(node->place.host_path));
        node->is_pinned = true;
      } catch (const SystemError& error) {
        if (!has_changed_again(error)) {
          throw GuardLost(node->place.host_path,
                          concat("it cannot be kept in place: ", error.what()));
        }
        to_pin_.insert(guarded);  // the folder may be moved back, with the guard still in it
      }
    }
  }
}

bool GuardTree::has_open_files_to_check() const {
  return std::ranges::any_of(recent_,
                             [&](const auto& entry) { return !nodes_.at(entry.first).is_held; });
}

void GuardTree::check_open_files() {
  std::set<std::string> targets;
  for (const auto& entry : recent_) targets.insert(entry.first);
  const auto reached = reached_past_guards(mounter_, targets);
  std::erase_if(recent_, [&](const auto& entry) {
    Node& node = nodes_.at(entry.first);
    sanitize(node);
    const bool is_reached = reached.contains(entry.first) || has_new_hard_link(node);
    node.is_held = is_reached && monotonic_ms() >= entry.second + kOpenFileGraceMs;
    if (!node.is_held) return !is_reached;
    // The sanitizer checks these after each write, so a process may keep them open.
    const bool is_sanitized =
        node.is_submodule || (node.guard && std::holds_alternative<Protect>(*node.guard) &&
                              sanitizer_.is_configured(node.place.host_path));
    if (!is_sanitized) throw GuardLost(node.place.host_path, kHeld);
    sanitizer_.mark_exposed(node.place.host_path);
    return false;
  });
}

// Another name for the file is a way to write it that no mount covers.
bool GuardTree::has_new_hard_link(const Node& node) {
  if (!node.guard || node.links > 1 || !node.place.is_writable) return false;
  const SandboxEntry found = mounter_.find(node.place.target);
  return found.place && !found.is_folder && found.links > 1;
}

bool GuardTree::is_up(const std::string& host_path) {
  return std::ranges::all_of(list_.places_of(host_path), [&](const LivePlace& place) {
    const SandboxEntry found = mounter_.find(place.target);
    return found.place && found.is_read_only();
  });
}

}  // namespace cordon
