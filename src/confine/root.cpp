#include "confine/root.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/host_memory.hpp"
#include "confine/identity.hpp"
#include "confine/mount_api.hpp"
#include "confine/report.hpp"
#include "host/substitutes.hpp"

namespace cordon {
namespace {

constexpr uint64_t kPlain = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
constexpr uint64_t kReadOnly = kPlain | MOUNT_ATTR_RDONLY;
// Read-only guards the node's mode and owner; the device can still be written.
constexpr uint64_t kDevice = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY;
constexpr Identity kNobody{65534, 65534};
// Exists on every kernel, and lies in no grant but one of "/" or "/proc".
constexpr const char* kStagingPoint = "/proc/driver";

Fd read_only_overlay(const Fd& top, const Fd& bottom) {
  const auto layers = concat(descriptor_path(top.get()), ":", descriptor_path(bottom.get()));
  return new_mount("overlay", {{"lowerdir", layers}}, kReadOnly);
}

// In a user namespace, a new /proc has to treat access times as the host's does.
uint64_t access_times_of(const char* path) {
  struct statvfs system {};
  if (statvfs(path, &system) < 0) return 0;
  const uint64_t files = (system.f_flag & ST_NOATIME) != 0    ? MOUNT_ATTR_NOATIME
                         : (system.f_flag & ST_RELATIME) != 0 ? MOUNT_ATTR_RELATIME
                                                              : MOUNT_ATTR_STRICTATIME;
  return files | ((system.f_flag & ST_NODIRATIME) != 0 ? MOUNT_ATTR_NODIRATIME : 0);
}

std::string relative(const std::string& target) { return target == "/" ? "." : target.substr(1); }

}  // namespace

RootBuilder::RootBuilder(const Plan& plan, int propagation) : plan_(plan) {
  check(mount(nullptr, "/", nullptr, MS_REC | propagation, nullptr), "make the mounts private");
}

int RootBuilder::proc() {
  if (!proc_) {
    proc_ = new_mount("proc", {{"source", "proc"}},
                      kPlain | MOUNT_ATTR_NOEXEC | access_times_of("/proc"));
  }
  return proc_.get();
}

int RootBuilder::devpts() {
  if (!devpts_) {
    devpts_ = new_mount("devpts", {{"source", "devpts"}, {"ptmxmode", "666"}, {"mode", "620"}},
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
  }
  return devpts_.get();
}

void RootBuilder::add_id_mapping(Identity owner, Fd user_namespace) {
  id_mappings_[{owner.uid, owner.gid}] = std::move(user_namespace);
}

void RootBuilder::make_common_mounts() {
  make_staging();
  try {
    proc();
    devpts();
    for (const char* device : kUsualDevices) devices_[device] = clone_source(device, kDevice, {});
  } catch (const SystemError&) {
    // The step that needs it tries again, and is the one to fail.
  }
}

void RootBuilder::build() {
  if (!staging_) make_staging();
  for (uint32_t step = 0; step < plan_.rules.size(); ++step) {
    in_stage(
        InitReport::kRule, [&] { carry_out(plan_.rules[step]); }, step);
  }
}

void RootBuilder::enter() {
  check(fchdir(root_.get()), "enter the new root");
  // This stacks the old root on the new one, and so needs no folder to put it in.
  check(syscall(SYS_pivot_root, ".", "."), "change the root");
  check(umount2(".", MNT_DETACH), "let go of the host's files");
}

void RootBuilder::make_staging() {
  umask(0);
  if (plan_.root != RootMethod::kNotRoot) {
    in_stage(InitReport::kIdMap, [&] { make_files_as(plan_.outside, /*keep_powers=*/true); });
  }
  staging_ = new_mount("tmpfs", {{"source", "tmpfs"}, {"mode", "755"}}, kPlain);
  attach(staging_.get(), AT_FDCWD, kStagingPoint);
  make_entry(staging_.get(), "root", S_IFDIR | 0755);
  make_entry(staging_.get(), "empty", S_IFDIR | 0555);
  root_ = clone_tree(staging_.get(), "root");
  attach(root_.get(), staging_.get(), "root");
}

void RootBuilder::carry_out(const Rule& rule) {
  try {
    std::visit([&](const auto& action) { apply(rule.target, action); }, rule.action);
  } catch (const SystemError& error) {
    // A mask that is out of reach now may be in reach later; only one of nothing can be left out.
    const bool shows = !std::holds_alternative<Hide>(rule.action);
    if (!rule.optional || !(error.code() == ENOENT || (shows && error.code() == EACCES))) throw;
  }
}

void RootBuilder::apply(const std::string& target, const Show& bind) {
  const uint64_t attributes = bind.access == Access::kWrite    ? kPlain
                              : bind.access == Access::kDevice ? kDevice
                                                               : kReadOnly;
  if (bind.access == Access::kDevice && !bind.acts_as) {
    if (auto ready = devices_.extract(bind.source)) {
      return mount_at(target, std::move(ready.mapped()), false);
    }
  }
  mount_at(target, clone_source(bind.source, attributes, bind.acts_as), bind.is_folder);
}

void RootBuilder::apply(const std::string& target, const ShowPublic& view) {
  const Fd source = open_exact(AT_FDCWD, view.source);
  // An overlay with no upper layer needs two lower ones.
  const Fd empty = open_exact(staging_.get(), "empty");
  // An overlay reads its layers with the rights that its maker had.
  make_files_as(kNobody, /*keep_powers=*/false);
  Fd tree;
  try {
    tree = read_only_overlay(source, empty);
  } catch (const SystemError&) {
    make_files_as(plan_.outside, /*keep_powers=*/true);  // an optional step is not the last
    throw;
  }
  make_files_as(plan_.outside, /*keep_powers=*/true);
  mount_at(target, std::move(tree), true);
}

void RootBuilder::apply(const std::string& target, const CopyOnWrite& overlay) {
  for (const std::string& base : {overlay.base, overlay.source}) {
    if (base.empty()) continue;
    if (!overlays_.contains(base)) overlays_[base] = make_overlay(base, overlay);
    if (const Fd& whole = overlays_[base]) {
      const Fd part = open_exact(whole.get(), rebase_path(overlay.source, base, "."));
      return mount_at(target, clone_tree(part.get()), S_ISDIR(status_of(part.get()).st_mode));
    }
  }
  if (overlay.acts_as) throw StageError(SystemError("mount overlay", EINVAL), InitReport::kIdMap);
  if (overlay.required) throw SystemError("mount overlay", EINVAL);
  // No overlay fits this file system. Read-only is no weaker.
  apply(target, Show{overlay.source});
}

// None if the kernel takes no overlay of that folder.
Fd RootBuilder::make_overlay(const std::string& source, const CopyOnWrite& overlay) try {
  const Fd lower = open_layer(source, kReadOnly, overlay.acts_as);
  const bool on_disk = !overlay.layers.empty();
  const Fd layers = on_disk ? open_layer(overlay.layers, kPlain, overlay.acts_as) : Fd();
  const int holder = on_disk ? layers.get() : staging_.get();
  const std::string name = layer_name(source);
  make_entry(holder, name, S_IFDIR | 0700);
  make_entry(holder, name + "/upper", S_IFDIR | (status_of(lower.get()).st_mode & 07777));
  if (on_disk) remove_tree(name + "/work", holder);  // that of a volatile overlay serves only once
  make_entry(holder, name + "/work", S_IFDIR | 0700);
  const Fd upper = open_exact(holder, name + "/upper");
  const Fd work = open_exact(holder, name + "/work");
  const Fd masks = overlay.required && on_disk ? find_exact(holder, name + "/masks") : Fd();
  if (!masks && overlay.required && on_disk && errno != ENOENT) throw_errno("open the masks");
  const std::string above = masks ? descriptor_path(masks.get()) + ":" : "";
  // Only root can have the kernel rename a folder of the lower layer.
  const bool is_root = plan_.root != RootMethod::kNotRoot;
  const bool redirects = is_root && overlay.required;
  Fd tree = new_mount("overlay",
                      {{"lowerdir", above + descriptor_path(lower.get())},
                       {"upperdir", descriptor_path(upper.get())},
                       {"workdir", descriptor_path(work.get())},
                       {is_root ? "rw" : "userxattr", ""},
                       {redirects ? "redirect_dir" : "rw", redirects ? "on" : ""},
                       {"metacopy", "off"},
                       {"index", "off"},
                       {on_disk ? "volatile" : "rw", ""}},
                      kPlain);
  attach(tree.get(), staging_.get(), stage_folder(0755).c_str());
  return tree;
} catch (const SystemError& error) {
  if (error.code() != EINVAL && error.code() != ENODEV && error.code() != EPERM) throw;
  return {};
}

Fd RootBuilder::open_layer(const std::string& source, uint64_t attributes,
                           const std::optional<Identity>& acts_as) {
  if (!acts_as) return open_exact(AT_FDCWD, source);
  Fd layer = clone_source(source, attributes, acts_as);
  // Before Linux 6.15 a layer has to be attached somewhere, and so has what is copied.
  attach(layer.get(), staging_.get(), stage_folder(0755).c_str());
  return layer;
}

void RootBuilder::apply(const std::string& target, const Private& folder) {
  if (!folder.size) {
    return mount_at(target, clone_tree(staging_.get(), stage_folder(folder.mode).c_str()), true);
  }
  Fd tree = new_mount("tmpfs",
                      {{"source", "tmpfs"},
                       {"size", concat(*folder.size)},
                       {"nr_inodes", concat(files_for(*folder.size))}},
                      kPlain);
  check(fchmodat(tree.get(), ".", folder.mode, 0), "set the mode of", target);
  mount_at(target, std::move(tree), true);
}

void RootBuilder::apply(const std::string& target, const OwnProcesses& wanted) {
  proc();
  mount_at(target, std::move(proc_), true);
  if (wanted.hide_keys) carry_out({target + "/keys", Hide{}, true});
}

void RootBuilder::apply(const std::string& target, const OwnTerminals&) {
  devpts();
  mount_at(target, std::move(devpts_), true);
}

Fd RootBuilder::make_scaffold(int holder, const std::vector<ScaffoldEntry>& entries) {
  remove_tree("scaffold", holder);  // that of an earlier run on the same root
  make_entry(holder, "scaffold", S_IFDIR | 0755);
  Fd top = open_exact(holder, "scaffold");
  for (const auto& [path, mode, text, modified] : entries) {
    const Fd folder = open_exact(top.get(), relative(std::string(parent_path(path))));
    const std::string name(base_name(path));
    if (S_ISLNK(mode)) {
      check(symlinkat(text.c_str(), folder.get(), name.c_str()), "make the symlink", path);
    } else {
      make_entry(folder.get(), name, mode, text);
    }
  }
  for (const auto& [path, mode, text, modified] : entries) {
    if (!modified) continue;
    const std::array times{*modified, *modified};
    check(utimensat(top.get(), relative(path).c_str(), times.data(), 0), "set the time of", path);
  }
  return top;
}

void RootBuilder::apply(const std::string& target, const ImageLayers& image) {
  const bool is_writable = !image.changes.empty();
  const Fd store = open_layer(image.store, kReadOnly, image.acts_as);
  const Fd changes = is_writable ? open_layer(image.changes, kPlain, image.acts_as) : Fd();
  std::vector<Fd> opened;
  const auto name_of = [&](Fd folder) {
    return descriptor_path(opened.emplace_back(std::move(folder)).get());
  };
  const int holder = is_writable ? changes.get() : staging_.get();
  std::string options = "userxattr,metacopy=off,index=off,lowerdir=";
  options += name_of(make_scaffold(holder, image.scaffold));
  for (const auto& tree : image.trees) options += ":" + name_of(open_exact(store.get(), tree));
  if (image.trees.empty()) options += ":" + name_of(open_exact(staging_.get(), "empty"));
  if (is_writable) {
    remove_tree("work", holder);  // that of a volatile overlay serves only once
    make_entry(holder, "work", S_IFDIR | 0700);
    make_entry(holder, "upper", S_IFDIR | 0755);
    options += ",volatile,upperdir=" + name_of(open_exact(holder, "upper"));
    options += ",workdir=" + name_of(open_exact(holder, "work"));
  }
  // Before Linux 6.8, only this older call takes more than 255 bytes of layers.
  const std::string place = stage_folder(0755);
  if (mount("overlay", concat(descriptor_path(staging_.get()), "/", place).c_str(), "overlay",
            MS_NOSUID | MS_NODEV | (is_writable ? 0 : MS_RDONLY), options.c_str()) < 0) {
    const SystemError error("mount overlay");
    if (image.acts_as && error.code() == EINVAL) throw StageError(error, InitReport::kIdMap);
    throw error;
  }
  mount_over(target, clone_tree(staging_.get(), place.c_str()));
}

void RootBuilder::apply(const std::string& target, const Symlink& link) {
  const int folder = folder_at(std::string(parent_path(target)));
  if (symlinkat(link.to.c_str(), folder, std::string(base_name(target)).c_str()) < 0 &&
      errno != EEXIST) {
    throw_errno("make the symlink", target);
  }
}

void RootBuilder::apply(const std::string& target, const Generate& text) {
  if (text.mode != 0) {
    const int folder = folder_at(std::string(parent_path(target)));
    make_entry(folder, std::string(base_name(target)), S_IFREG | text.mode, text.content);
    return;
  }
  const std::string name = concat(++staged_);
  make_entry(staging_.get(), name, S_IFREG | 0644, text.content);
  mount_at(target, clone_staged(name, kReadOnly), false);
}

void RootBuilder::apply(const std::string& target, const Hide&) { cover(find_target(target)); }

void RootBuilder::cover(const Fd& place) {
  const bool is_folder = S_ISDIR(status_of(place.get()).st_mode);
  if (!is_folder) make_entry(staging_.get(), "blank", S_IFREG | 0444);
  attach(clone_staged(is_folder ? "empty" : "blank", kReadOnly).get(), place.get());
}

void RootBuilder::apply(const std::string& target, const Protect& rebind) {
  const Fd place = find_target(target);
  const Fd tree = clone_tree(place.get());
  if (rebind.read_only) set_attributes(tree.get(), {.attr_set = kReadOnly});
  attach(tree.get(), place.get());
}

void RootBuilder::apply(const std::string& target, const GitView& view) {
  apply(target, Private{});
  for (const auto& [name, kind, text, withholds] : view.entries) {
    const std::string path = join_path(target, name);
    if (kind == GitEntry::kText) {
      make_entry(folder_at(std::string(parent_path(path))), std::string(base_name(path)),
                 S_IFREG | 0644, text);
    } else if (kind == GitEntry::kSymlink) {
      apply(path, Symlink{text});
    } else {
      const bool is_folder = kind == GitEntry::kFolder;
      carry_out(
          {path, Show{join_path(view.source, name), Access::kRead, is_folder, view.acts_as}, true});
    }
  }
}

// The kernel will not rename a folder that is a mount point anywhere in the namespace. So the pins
// go on a mount that a copy then covers, and files still move in and out with no EXDEV.
void RootBuilder::apply(const std::string& target, const Pin& pin) {
  const Fd place = find_target(target);
  Fd copy = clone_tree(place.get());
  for (const auto& folder : pin.folders) {
    const Fd parent = find_exact(root_.get(), relative(std::string(parent_path(folder))));
    const std::string name(base_name(folder));
    const Fd pinned(parent ? openat(parent.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)
                           : -1);
    if (!pinned && errno == ENOENT) continue;
    if (!pinned) throw_errno("open", folder);
    cover(pinned);
  }
  attach(copy.get(), place.get());
  if (target == "/") root_ = std::move(copy);
}

void RootBuilder::apply(const std::string& target, const Seal&) {
  set_attributes(find_target(target).get(), {.attr_set = kReadOnly}, /*recursive=*/false);
}

Fd RootBuilder::clone_source(const std::string& source, uint64_t attributes,
                             const std::optional<Identity>& acts_as) {
  const bool holds_staging = is_within(kStagingPoint, source);
  if (holds_staging) set_attributes(staging_.get(), {.propagation = MS_UNBINDABLE}, false);
  Fd tree = clone_tree(open_exact(AT_FDCWD, source).get());
  if (holds_staging) set_attributes(staging_.get(), {.propagation = MS_PRIVATE}, false);
  if (!acts_as) {
    set_attributes(tree.get(), {.attr_set = attributes});
    return tree;
  }
  in_stage(InitReport::kIdMap, [&] {
    set_attributes(tree.get(), {.attr_set = attributes | MOUNT_ATTR_IDMAP,
                                .userns_fd = static_cast<uint64_t>(id_mapping(*acts_as))});
  });
  return tree;
}

int RootBuilder::id_mapping(Identity owner) {
  Fd& mapping = id_mappings_[{owner.uid, owner.gid}];
  if (!mapping) mapping = make_id_mapping(owner, plan_.outside);
  return mapping.get();
}

Fd RootBuilder::clone_staged(const std::string& name, uint64_t attributes) {
  Fd tree = clone_tree(staging_.get(), name.c_str());
  set_attributes(tree.get(), {.attr_set = attributes});
  return tree;
}

std::string RootBuilder::stage_folder(mode_t mode) {
  std::string name = concat(++staged_);
  make_entry(staging_.get(), name, S_IFDIR | mode);
  return name;
}

// False, with nothing done, if the name exists.
bool RootBuilder::make_entry(int folder, const std::string& name, mode_t mode,
                             std::string_view content) {
  const int made = S_ISDIR(mode) ? mkdirat(folder, name.c_str(), mode & 07777)
                                 : mknodat(folder, name.c_str(), mode, 0);
  if (made < 0 && errno == EEXIST) return false;
  check(made, "create", name);
  if (!content.empty()) write_existing(name, content, folder);
  return true;
}

Fd RootBuilder::find_target(const std::string& target) {
  open_folder_.reset();  // the step may cover it
  return open_exact(root_.get(), relative(target));
}

int RootBuilder::folder_at(const std::string& path) {
  if (path == "/") {
    open_folder_.reset();  // the step may cover it
    return root_.get();
  }
  if (open_folder_ && open_folder_path_ == path) return open_folder_.get();
  Fd folder = find_exact(root_.get(), relative(path));
  if (!folder && errno != ENOENT) throw_errno("open", path);
  if (!folder) {
    const int parent = folder_at(std::string(parent_path(path)));
    const std::string name(base_name(path));
    make_entry(parent, name, S_IFDIR | 0755);
    folder = open_exact(parent, name);
  }
  open_folder_path_ = path;
  open_folder_ = std::move(folder);
  return open_folder_.get();
}

void RootBuilder::mount_over(const std::string& target, Fd tree) {
  attach(tree.get(), find_target(target).get());
  if (target == "/") root_ = std::move(tree);
}

void RootBuilder::mount_at(const std::string& target, Fd tree, bool is_folder) {
  if (target == "/") return mount_over(target, std::move(tree));
  const int parent = folder_at(std::string(parent_path(target)));
  const std::string name(base_name(target));
  // What was there may be a symlink, which is an error. attach() follows none.
  if (make_entry(parent, name, is_folder ? S_IFDIR | 0755 : S_IFREG | 0644)) {
    return attach(tree.get(), parent, name.c_str());
  }
  attach(tree.get(), open_exact(parent, name).get());
}

}  // namespace cordon
