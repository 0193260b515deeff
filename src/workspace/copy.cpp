#include "workspace/copy.hpp"

#include <sys/xattr.h>

#include <array>
#include <atomic>
#include <climits>
#include <span>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/mounts.hpp"
#include "workspace/copy_file.hpp"
#include "workspace/overlay_probe.hpp"
#include "workspace/parallel.hpp"

namespace cordon {
namespace {

bool is_whiteout(const struct stat& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

std::optional<struct stat> status_in(const std::string& top, std::string_view path) {
  struct stat status {};
  return lstat(path_in(top, path).c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

// True if the copy shares the original's blocks.
bool copy_entry(const Entry& entry, TreeCursor& from, int folder, const std::string& name) {
  if (entry.is_link()) {
    check(symlinkat(from.link_target(entry.path).c_str(), folder, name.c_str()), "copy", name);
    return false;
  }
  struct stat status {};
  const Fd original = from.open(entry.path, status);
  const Fd file = open_file(name, O_WRONLY | O_CREAT | O_EXCL, 0600, folder);
  return copy_content(original.get(), file.get(), status.st_size);
}

void copy_attributes(const Entry& entry, int folder, const std::string& name, bool owner_too) {
  if (owner_too) {
    check(fchownat(folder, name.c_str(), entry.owner.uid, entry.owner.gid, AT_SYMLINK_NOFOLLOW),
          "copy the owner of", entry.path);
  }
  if (!entry.is_link()) {
    const mode_t mode = (entry.stamp.mode & ACCESSPERMS) | (entry.is_folder() ? S_IRWXU : 0);
    check(fchmodat(folder, name.c_str(), mode, 0), "copy the mode of", entry.path);
  }
  const std::array times{timespec{0, UTIME_OMIT}, timespec_of(entry.stamp.modified_ns)};
  check(utimensat(folder, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "copy the time of",
        entry.path);
}

// True if any copy shares its original's blocks.
bool copy_entries(const std::vector<Entry>& entries, const std::string& source,
                  const std::string& destination, bool owners_too) {
  for (const Entry& entry : entries) {
    if (entry.is_folder()) make_folders(path_in(destination, entry.path));
  }
  std::atomic<bool> shares_blocks = false;
  const auto copy_all = [&](bool folders) {
    in_parallel(entries.size(), [&](size_t first, size_t end) {
      TreeCursor from(source);
      TreeCursor to(destination);
      for (const Entry& entry : std::span(entries).subspan(first, end - first)) {
        if (folders != entry.is_folder()) continue;
        const int folder = check(to.folder(folder_of(entry.path)), "copy", entry.path);
        const std::string name(base_name(entry.path));
        if (!folders && copy_entry(entry, from, folder, name)) shares_blocks = true;
        copy_attributes(entry, folder, name, owners_too);
      }
    });
  };
  copy_all(/*folders=*/false);
  copy_all(/*folders=*/true);  // last, since filling a folder changes its time
  return shares_blocks;
}

// Those by which an overlay knows a folder that was replaced or renamed.
void copy_marks(int from, int to, bool for_root) {
  std::array<char, PATH_MAX> value;
  for (const char* mark : {"opaque", "redirect"}) {
    const std::string name = overlay_attribute(mark, for_root);
    const ssize_t size =
        getxattr(concat("/proc/self/fd/", from).c_str(), name.c_str(), value.data(), value.size());
    if (size < 0) continue;
    check(setxattr(concat("/proc/self/fd/", to).c_str(), name.c_str(), value.data(), size, 0),
          "copy", name);
  }
}

}  // namespace

void mirror_tree(const std::string& from, const std::string& to, bool for_root) {
  auto entries = scan_tree(from, {.unlock = true}).entries;
  // Commands can make no device, so each is a whiteout.
  const auto whiteouts = std::stable_partition(entries.begin(), entries.end(), [](auto& one) {
    return one.is_folder() || one.is_file() || one.is_link();
  });
  const std::vector<Entry> special(whiteouts, entries.end());
  entries.erase(whiteouts, entries.end());
  copy_entries(entries, from, to, for_root);
  TreeCursor source(from);
  TreeCursor copy(to);
  for (const Entry& entry : entries) {
    if (entry.is_folder()) copy_marks(source.folder(entry.path), copy.folder(entry.path), for_root);
  }
  for (const Entry& entry : special) {
    if (!S_ISCHR(entry.stamp.mode)) continue;
    const std::string name(base_name(entry.path));
    check(mknodat(copy.folder(folder_of(entry.path)), name.c_str(), S_IFCHR, 0), "copy",
          entry.path);
  }
}

bool suits_overlay(const HostPath& source, const Caller& caller) {
  for (const HostMount& mount : host_mounts()) {
    if (mount.path != source.real && is_within(mount.path, source.real)) return false;
  }
  if (caller.is_root) return true;
  // In a user namespace the kernel cannot copy up a file of another user or group.
  const auto is_own = [&](const std::string& name) {
    const auto status = status_in(source.real, name);
    return !status || Identity{status->st_uid, status->st_gid} == caller.id;
  };
  const Strings names = list_folder(source.real);
  return is_own("") && std::all_of(names.begin(), names.end(), is_own);
}

Copy::Copy(const HostPath& source, const std::string& layers, const Options& options)
    : source_(source.real),
      upper_(concat(layers, "/", layer_name(source.real), "/upper")),
      owner_(source.owner),
      layered_(options.layered),
      for_root_(options.for_root) {
  make_folders(upper_);
  check(chmod(upper_.c_str(), (source.mode & ACCESSPERMS) | S_IRWXU), "set the mode of", upper_);
  hand_over(upper_);
  if (!layered_) {
    fill(options.left_out);
    return;
  }
  for (const auto& path : options.left_out) remove(path);
}

StandIn Copy::stand_in() const { return {layered_ ? source_ : upper_, owner_, layered_}; }

void Copy::fill(const Paths& left_out) {
  // What the caller cannot read, its command could not have read either.
  const auto keep = [&](const std::string& path, bool is_folder) {
    const std::string file = path_in(source_, path);
    const int rights = is_folder ? R_OK | X_OK : R_OK;
    return !left_out.contains(path) &&
           (for_root_ || faccessat(AT_FDCWD, file.c_str(), rights, AT_SYMLINK_NOFOLLOW) == 0);
  };
  filled_ = scan_tree(source_, {.keep = keep});
  auto& entries = filled_.entries;
  std::erase_if(entries,
                [](auto& one) { return !one.is_folder() && !one.is_file() && !one.is_link(); });
  const bool shares_blocks = copy_entries(entries, source_, upper_, for_root_);
  filled_ = scan_tree(upper_, {});
  method_ = shares_blocks ? "reflink" : "copy";
}

void Copy::hand_over(const std::string& file) const {
  if (for_root_) check(lchown(file.c_str(), owner_.uid, owner_.gid), "set the owner of", file);
}

void Copy::make_parents(std::string_view path) {
  const std::string folder(folder_of(path));
  if (folder.empty()) return;
  make_parents(folder);
  const auto held = status_in(upper_, folder);
  if (held && S_ISDIR(held->st_mode)) return;
  const std::string made = path_in(upper_, folder);
  const auto shown = locate(folder);
  remove_tree(made);
  make_folders(made);
  if (shown && S_ISDIR(shown->status.st_mode)) {
    const struct stat& status = shown->status;
    return copy_attributes({folder, stamp_of(status), {status.st_uid, status.st_gid}}, AT_FDCWD,
                           made, for_root_);
  }
  if (layered_) {
    const std::string opaque = overlay_attribute("opaque", for_root_);
    check(setxattr(made.c_str(), opaque.c_str(), "y", 1, 0), "replace", folder);
  }
  check(chmod(made.c_str(), 0755), "set the mode of", folder);
  hand_over(made);
}

void Copy::remove(const std::string& path) {
  if (!locate(path)) return;
  make_parents(path);
  const std::string file = path_in(upper_, path);
  remove_tree(file);
  if (locate(path)) check(mknod(file.c_str(), S_IFCHR, 0), "leave out", path);
}

void Copy::put(const std::string& path, mode_t mode, std::string_view content) {
  make_parents(path);
  const std::string file = path_in(upper_, path);
  remove_tree(file);
  create_file(file, mode, content);
  hand_over(file);
}

std::optional<std::string> Copy::mark(const std::string& path, const char* name) const {
  std::array<char, PATH_MAX> value;
  const ssize_t size =
      lgetxattr(path_in(upper_, path).c_str(), overlay_attribute(name, for_root_).c_str(),
                value.data(), value.size());
  return size < 0 ? std::nullopt : std::optional(std::string(value.data(), size));
}

// The source's folder that shows in the upper folder `path`. `parent` is the same for its parent.
std::optional<std::string> Copy::lower_of(const std::string& path,
                                          const std::optional<std::string>& parent) const {
  if (!layered_ || mark(path, "opaque") == "y") return std::nullopt;
  const auto redirect = for_root_ ? mark(path, "redirect") : std::nullopt;
  const std::string name = redirect.value_or(std::string(base_name(path)));
  if (!parent && !name.starts_with('/')) return std::nullopt;
  std::string lower = name.starts_with('/') ? name.substr(1) : path_in(parent.value_or(""), name);
  const auto status = status_in(source_, lower);
  return status && S_ISDIR(status->st_mode) ? std::optional(std::move(lower)) : std::nullopt;
}

std::optional<Copy::Shown> Copy::locate(std::string_view path) const {
  Shown shown{upper_, "", {}, layered_ ? std::optional<std::string>("") : std::nullopt};
  shown.status.st_mode = S_IFDIR;
  for (const auto name : split(path, '/')) {
    if (!S_ISDIR(shown.status.st_mode)) return std::nullopt;
    const std::string next = path_in(shown.path, name);
    if (const auto held = shown.top == upper_ ? status_in(upper_, next) : std::nullopt) {
      if (is_whiteout(*held)) return std::nullopt;
      shown = {upper_, next, *held,
               S_ISDIR(held->st_mode) ? lower_of(next, shown.merged_with) : std::nullopt};
      continue;
    }
    if (!shown.merged_with) return std::nullopt;
    const std::string lower = path_in(*shown.merged_with, name);
    const auto original = status_in(source_, lower);
    if (!original) return std::nullopt;
    shown = {source_, lower, *original,
             S_ISDIR(original->st_mode) ? std::optional(lower) : std::nullopt};
  }
  return shown;
}

bool Copy::is_in_reach(const std::string& path, Paths* too_long) const {
  if (std::max(upper_.size(), source_.size()) + 1 + path.size() < PATH_MAX) return true;
  if (too_long) too_long->insert(path);
  return false;
}

void Copy::add_source_paths(const std::string& from, const std::string& at, Paths& paths,
                            Paths* too_long) const {
  const auto status = TreeCursor(source_).status(from);
  if (!status || !S_ISDIR(status->st_mode)) return;
  const auto keep = [&](const std::string& path, bool) {
    return is_in_reach(path_in(at, path), too_long) && is_in_reach(path_in(from, path), too_long);
  };
  for (const Entry& entry : scan_tree(path_in(source_, from), {keep}).entries) {
    paths.insert(path_in(at, entry.path));
  }
}

Paths Copy::touched(Paths* too_long) const {
  Paths paths;
  const auto keep = [&](const std::string& path, bool) { return is_in_reach(path, too_long); };
  const Tree upper = scan_tree(upper_, {.keep = keep, .unlock = true});
  for (const Entry& entry : filled_.entries) {
    if (!upper.find(entry.path) && is_in_reach(entry.path, nullptr)) paths.insert(entry.path);
  }
  std::string replaced;  // the folder that was last found to be
  for (const Entry& entry : upper.entries) {
    const Entry* filled = filled_.find(entry.path);
    if (filled && filled->stamp == entry.stamp) continue;
    paths.insert(entry.path);
    if (!layered_) continue;
    const auto shown = entry.is_folder() ? locate(entry.path) : std::nullopt;
    if (shown && shown->merged_with == entry.path) continue;
    if (shown && shown->merged_with)
      add_source_paths(*shown->merged_with, entry.path, paths, too_long);
    if (!replaced.empty() && is_within(entry.path, replaced)) continue;
    replaced = entry.path;
    add_source_paths(entry.path, entry.path, paths, too_long);
  }
  return paths;
}

}  // namespace cordon
