#include "supervise/guard/git_view_updater.hpp"

#include <sys/sendfile.h>

#include <array>
#include <cstdio>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path_set.hpp"
#include "confine/mount_api.hpp"
#include "supervise/guard/folder_events.hpp"

namespace cordon {
namespace {

constexpr const char* kDraft = "draft";

bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_ino == b.st_ino && a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec &&
         a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

}  // namespace

GitViewUpdater::GitViewUpdater(Mounter& mounter, std::string target, const GitView& view,
                               Strings covered)
    : mounter_(mounter),
      target_(std::move(target)),
      acts_as_(view.acts_as),
      covered_(std::move(covered)),
      view_(mounter.find(target_)) {
  for (const GitEntry& entry : view.entries) shown_[entry.name].entry = entry;
}

void GitViewUpdater::update(const std::string& source, const std::function<void()>& urgent_work) {
  watched_.clear();
  // The host has moved or replaced the git folder, and this view is no longer at its path.
  if (!view_.is_mount || mounter_.find(target_).mount != view_.mount) return;
  const auto entries = allowed_git_entries(source, [&](const std::string& path) {
    urgent_work();
    Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (folder)
      FolderEvents::expect(watched_.emplace_back(std::move(folder)), /*with_content=*/true);
  });
  if (mounter_.find(target_).mount != view_.mount) return;
  const auto is_covered = [&](const std::string& name) {
    return is_within_any(join_path(target_, name), covered_);
  };
  std::set<std::string_view> wanted;
  for (const GitEntry& entry : entries) wanted.insert(entry.name);
  std::erase_if(shown_, [&](const auto& shown) {
    if (wanted.contains(shown.first) || is_covered(shown.first)) return false;
    remove(shown.first);
    return true;
  });
  for (const GitEntry& entry : entries) {
    const auto shown = shown_.find(entry.name);
    if (is_covered(entry.name) ||
        (shown != shown_.end() && is_current(shown->second, entry, source)))
      continue;
    urgent_work();
    show(entry, source);
  }
}

bool GitViewUpdater::is_current(const Shown& shown, const GitEntry& entry,
                                const std::string& source) {
  if (shown.entry != entry) return false;
  if (entry.kind == GitEntry::kText || entry.kind == GitEntry::kSymlink) return true;
  struct stat status {};
  if (lstat(join_path(source, entry.name).c_str(), &status) < 0) return true;  // it has just gone
  if (shown.original) return is_same_file(status, shown.status);
  const SandboxEntry inside = mounter_.find(join_path(target_, entry.name));
  return inside.inode == status.st_ino && inside.device == status.st_dev;
}

// Returns a second, writable mount of the view. It is attached nowhere, so the command cannot use
// it.
int GitViewUpdater::writable() {
  if (writable_) return writable_.get();
  Fd copy = mounter_.copy_of(view_.place, /*with_mounts_beneath=*/false);
  set_attributes(copy.get(), {.attr_clr = MOUNT_ATTR_RDONLY}, /*recursive=*/false);
  writable_ = std::move(copy);
  return writable_.get();
}

// No symlink is followed: the view may hold any that the host's folder has.
Fd GitViewUpdater::folder_for(std::string_view name, bool makes_it) {
  Fd folder = open_exact(writable(), ".");
  for (const auto part : split(parent_path(name), '/')) {
    const std::string next(part);
    if (makes_it && mkdirat(folder.get(), next.c_str(), 0755) == 0)
      mounter_.hand_over(folder.get(), next);
    folder = makes_it ? open_exact(folder.get(), next) : find_exact(folder.get(), next);
    if (!folder) break;
  }
  return folder;
}

bool GitViewUpdater::holds_mount(std::string_view name) const {
  const std::string path = join_path(target_, name);
  return std::ranges::any_of(covered_, [&](const auto& mount) { return is_within(mount, path); });
}

// To remove or replace a name from outside the sandbox also takes away the mount on it.
void GitViewUpdater::remove(std::string_view name) {
  for (int flags = 0; name != "." && !holds_mount(name);
       name = parent_path(name), flags = AT_REMOVEDIR) {
    const Fd folder = folder_for(name, /*makes_it=*/false);
    const std::string last(base_name(name));
    if (unlinkat(folder.get(), last.c_str(), flags) < 0 &&
        unlinkat(folder.get(), last.c_str(), AT_REMOVEDIR) < 0)
      return;
  }
}

void GitViewUpdater::show(const GitEntry& entry, const std::string& source) {
  const std::string& name = entry.name;
  // A mask or a grant inside the old folder would be missing from the new one.
  if (holds_mount(name)) return;
  const auto old = shown_.extract(name);
  if (old && (entry.kind == GitEntry::kFolder || old.mapped().entry.kind != entry.kind))
    remove(name);
  const Fd folder = folder_for(name, /*makes_it=*/true);
  const std::string last(base_name(name));
  Shown shown{entry};
  if (entry.kind == GitEntry::kFolder) {
    const Fd tree = mounter_.from_host(join_path(source, name), false, acts_as_);
    if (mkdirat(folder.get(), last.c_str(), 0755) < 0 && errno != EEXIST)
      throw_errno("create", name);
    mounter_.put(tree, open_exact(view_.place.get(), name));
  } else {
    unlinkat(writable(), kDraft, 0);
    if (entry.kind == GitEntry::kSymlink) {
      check(symlinkat(entry.text.c_str(), writable(), kDraft), "create", name);
    } else {
      write_file(entry, source, shown);
    }
    mounter_.hand_over(writable(), kDraft);
    check(renameat(writable(), kDraft, folder.get(), last.c_str()), "create", name);
  }
  shown_[name] = std::move(shown);
}

void GitViewUpdater::write_file(const GitEntry& entry, const std::string& source, Shown& shown) {
  const Fd draft = open_file(kDraft, O_WRONLY | O_CREAT | O_EXCL, 0644, writable());
  if (entry.kind == GitEntry::kText) return write_all(draft.get(), entry.text);
  const Fd place = open_exact(AT_FDCWD, join_path(source, entry.name));
  shown.original = open_file(descriptor_path(place.get()), O_RDONLY | O_NONBLOCK);
  shown.status = status_of(shown.original.get());
  while (check(sendfile(draft.get(), shown.original.get(), nullptr, size_t{1} << 30), "copy",
               entry.name) > 0)
    continue;
  // Git trusts a file's entry in the index only if the index is newer than the file.
  const std::array times{shown.status.st_atim, shown.status.st_mtim};
  check(futimens(draft.get(), times.data()), "copy", entry.name);
}

}  // namespace cordon
