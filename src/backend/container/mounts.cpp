#include "backend/container/mounts.hpp"

#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/identity.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

// The client reads a path as CSV, which turns CRLF into LF, and sends it on as JSON, which replaces
// what is not UTF-8. The engine would then mount at another path.
bool client_keeps_intact(std::string_view path) {
  std::string rest(path);
  std::replace_if(
      rest.begin(), rest.end(), [](unsigned char letter) { return letter < 0x80; }, 'a');
  return printable(rest) == rest && path.find("\r\n") == std::string_view::npos;
}

// --mount takes a line of CSV.
std::string csv_field(std::string_view key, std::string_view value) {
  if (!client_keeps_intact(value)) {
    throw Refusal(concat("an engine cannot take the path ", quote(value)),
                  "rename it in plain UTF-8, or use --backend native");
  }
  std::string text = concat("\"", key, "=");
  for (const char letter : value) text.append(letter == '"' ? 2 : 1, letter);
  return text + "\"";
}

std::runtime_error not_as_asked(std::string_view target) {
  return std::runtime_error(concat("the engine did not mount ", quote(target), " as asked"));
}

}  // namespace

bool is_read_only(const Fd& place) {
  struct statvfs system {};
  return fstatvfs(place.get(), &system) == 0 && (system.f_flag & ST_RDONLY) != 0;
}

bool is_file_at(const Fd& place, const std::string& path) {
  const struct stat ours = status_of(place.get());
  struct stat theirs {};
  return stat(path.c_str(), &theirs) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino;
}

ContainerMounts::ContainerMounts(const Plan& plan, std::string staging)
    : staging_(std::move(staging)), user_(plan.outside) {
  for (const Rule& rule : plan.rules) {
    const auto* show = std::get_if<Show>(&rule.action);
    // The engine provides these paths itself.
    const bool is_default = show ? show->source == rule.target && show->access != Access::kWrite
                                 : std::holds_alternative<Private>(rule.action);
    if (is_default && (contains(kUsualDevices, rule.target) || rule.target == "/dev/shm")) continue;
    if (rule.optional && is_within(rule.target, "/sys")) continue;
    apply_rule(*this, rule);
  }
  cover_inner_mounts();
}

void ContainerMounts::add_file(const std::string& source, const std::string& target) {
  mounts_[target] = {.source = source, .is_folder = false};
}

void ContainerMounts::reserve(const std::string& target) {
  const auto holder = shown_at(target);
  if (holder && holder->is_staged && !mounts_.contains(target)) apply(target, Private{});
}

void ContainerMounts::apply(const std::string& target, const Show& show) {
  check_not_root(target);
  if (target == "/dev") {
    throw Refusal("a grant at /dev would cover the container's own", "name each with --device");
  }
  if (show.access != Access::kDevice) {
    const auto acts_as =
        show.acts_as && show.acts_as->uid != user_.uid ? show.acts_as : std::nullopt;
    mounts_[target] = {show.source, show.access == Access::kWrite, show.is_folder, acts_as};
  } else if (target.find(':') == std::string::npos) {
    devices_.push_back(target);
  } else {
    throw Refusal(concat("an engine cannot take the device ", quote(target)),
                  "use --backend native for a device with a colon in its path");
  }
}

void ContainerMounts::apply(const std::string& target, const CopyOnWrite& folder) {
  if (folder.required) refuse_native_only(target);
  apply(target, Show{.source = folder.source, .acts_as = folder.acts_as});
}

void ContainerMounts::apply(const std::string& target, const Private& folder) {
  stage(target, S_IFDIR | folder.mode, true);
}

// A symlink is made only in a writable folder, since the image cannot be changed.
void ContainerMounts::apply(const std::string& target, const Symlink& link) {
  const auto place = shown_at(target);
  if (place && place->writable) links_[place->source] = link.to;
}

void ContainerMounts::apply(const std::string& target, const Generate& file) {
  stage(target, S_IFREG | 0644 | file.mode, false, file.content);
}

// This is like shown_at(), but it returns nothing if the host has no such file.
std::optional<ContainerMounts::Mount> ContainerMounts::existing_at(const std::string& target,
                                                                   std::string_view action) const {
  auto place = shown_at(target);
  struct stat status {};
  if (place && lstat(place->source.c_str(), &status) == 0) {
    place->is_folder = S_ISDIR(status.st_mode);
    return place;
  }
  if (place && errno != ENOENT) throw_errno(action, target);
  return std::nullopt;
}

void ContainerMounts::apply(const std::string& target, const Hide&) {
  const auto place = existing_at(target, "hide");
  if (!place) return;
  stage(target, place->is_folder ? S_IFDIR | 0555 : S_IFREG | 0444, false);
  masks_.push_back(target);
}

void ContainerMounts::apply(const std::string& target, const Protect& protect) {
  auto place = existing_at(target, "guard");
  if (!place) return;
  place->writable = place->writable && !protect.read_only;
  mounts_[target] = std::move(*place);
}

// A mount point cannot be renamed or removed.
void ContainerMounts::apply(const std::string&, const Pin& pin) {
  for (const auto& folder : pin.folders) apply(folder, Protect{.read_only = false});
}

void ContainerMounts::apply(const std::string& target, const Seal&) {
  if (target == "/") return;
  mounts_.at(target).writable = false;
  masks_.push_back(target);
}

void ContainerMounts::stage(const std::string& target, mode_t mode, bool writable,
                            std::string content) {
  std::string path = concat(staging_, "/", staged_.size());
  mounts_[target] = {path, writable, S_ISDIR(mode), std::nullopt, true};
  staged_.push_back({std::move(path), mode, std::move(content)});
}

std::optional<ContainerMounts::Mount> ContainerMounts::shown_at(std::string_view target,
                                                                const Mounts& mounts) {
  for (std::string_view at = target; at != "/"; at = parent_path(at)) {
    if (const auto found = mounts.find(at); found != mounts.end()) {
      Mount mount = found->second;
      mount.source = rebase_path(target, at, mount.source);
      return mount;
    }
  }
  return std::nullopt;
}

// An engine makes only the top of a read-only mount read-only.
void ContainerMounts::cover_inner_mounts() {
  std::multimap<std::string, std::string, std::less<>> read_only;  // targets by source
  for (const auto& [target, mount] : mounts_) {
    if (!mount.writable && !mount.is_staged) read_only.emplace(mount.source, target);
  }
  if (read_only.empty()) return;
  for (const auto& inner : host_mounts()) {
    for (std::string_view source = inner.path; source != "/";) {
      source = parent_path(source);
      for (auto [at, end] = read_only.equal_range(source); at != end; ++at) {
        const std::string target = rebase_path(inner.path, source, at->second);
        const auto place = shown_at(target);
        if (place && !place->writable && place->source == inner.path) apply(target, Protect{});
      }
    }
  }
}

Strings ContainerMounts::arguments() const {
  Strings arguments;
  for (const auto& [target, mount] : mounts_) {
    // An engine omits its own /etc/hosts, for one, only if a mount has exactly that target.
    const auto& name = contains(kEnginesFiles, mount.moved_from) ? mount.moved_from : target;
    arguments.push_back(concat("--mount=type=bind,", csv_field("source", mount.source), ",",
                               csv_field("target", name), mount.writable ? "" : ",readonly"));
  }
  for (const auto& device : devices_) arguments.push_back("--device=" + device);
  return arguments;
}

// Makes the folders above it too, and follows no symlink. What exists is left as it is.
void ContainerMounts::make_entry(const std::string& path, mode_t mode, std::string_view content,
                                 Identity owner) const {
  if (find_exact(AT_FDCWD, path)) return;
  if (errno == ELOOP && S_ISLNK(mode)) return;
  if (errno != ENOENT) throw_errno("open", path);
  make_entry(std::string(parent_path(path)), S_IFDIR | 0755, "", owner);
  const Fd folder = open_exact(AT_FDCWD, std::string(parent_path(path)));
  const std::string name(base_name(path));
  if (S_ISLNK(mode)) {
    check(symlinkat(std::string(content).c_str(), folder.get(), name.c_str()), "create", path);
    return;
  }
  if (S_ISDIR(mode)) check(mkdirat(folder.get(), name.c_str(), S_IRWXU), "create", path);
  const int flags = S_ISDIR(mode) ? O_RDONLY | O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL;
  const Fd made = open_file(name, flags | O_NOFOLLOW, S_IRUSR, folder.get());
  write_all(made.get(), content);
  if (geteuid() == 0) check(fchown(made.get(), owner.uid, owner.gid), "hand over", path);
  check(fchmod(made.get(), mode & 01777), "create", path);
}

void ContainerMounts::make_mount_points() {
  for (const auto& [path, mode, content] : staged_) make_entry(path, mode, content, user_);
  for (const auto& [path, to] : links_) make_entry(path, S_IFLNK, to, user_);
  for (auto& [target, mount] : mounts_) {
    // The engine would make a missing mount point as root, and follow a symlink on the way to it.
    if (const auto holder = shown_at(parent_path(target))) {
      const std::string point = join_path(holder->source, base_name(target));
      try {
        if (!holder->writable && !holder->is_staged) open_exact(AT_FDCWD, point);
        make_entry(point, mount.is_folder ? S_IFDIR | 0755 : S_IFREG | 0644, "",
                   holder->acts_as.value_or(user_));
      } catch (const SystemError& error) {
        throw Refusal(concat("cannot mount at ", quote(target), ": ", error_text(error.code())),
                      "choose a real path that exists, or one in a private or writable folder");
      }
    }
    const struct stat status = status_of(open_exact(AT_FDCWD, mount.source).get());
    mount.device = status.st_dev;
    mount.inode = status.st_ino;
  }
}

// The engine opens each source by its name, some time after Cordon has looked at it.
std::vector<HostMount> ContainerMounts::check_shown(int root, std::vector<HostMount> table) const {
  if (!is_read_only(open_exact(root, ".")))
    throw std::runtime_error("the container's root is writable");
  Mounts planned;  // by where the image's symlinks lead
  for (const auto& [target, mount] : mounts_) {
    const std::string& name = mount.moved_from.empty() ? target : mount.moved_from;
    const std::string real = resolve_in_tree(root, name).real;
    const Fd place = open_exact(root, from_root(real));
    const struct stat status = status_of(place.get());
    if (status.st_dev != mount.device || status.st_ino != mount.inode ||
        (!mount.writable && !is_read_only(place))) {
      throw not_as_asked(name);
    }
    if (!planned.emplace(real, mount).second) refuse_redirect(name, real);
  }
  std::erase_if(table,
                [&](const auto& mount) { return is_accounted_for(root, mount.path, planned); });
  return table;
}

// Returns whether the mount is planned, lies beneath a planned source on the host, or is covered by
// another.
bool ContainerMounts::is_accounted_for(int root, const std::string& point, const Mounts& planned) {
  if (point == "/" || planned.contains(point)) return true;
  const Fd place = find_exact(root, from_root(point));
  if (!place) {
    expect_absent(point);
    return true;
  }
  const auto holder = shown_at(point, planned);
  if (!holder) return false;
  if (!holder->is_staged && !holder->writable && !is_read_only(place)) throw not_as_asked(point);
  return is_file_at(place, holder->source);
}

bool ContainerMounts::is_granted(std::string_view path) const {
  const auto holder = shown_at(path);
  return holder && !holder->is_staged;
}

void ContainerMounts::map_owners(pid_t init) const {
  std::map<std::pair<uint32_t, uint32_t>, Fd> mappings;
  for (const auto& [target, mount] : mounts_) {
    if (!mount.acts_as) continue;
    Fd& mapping = mappings[{mount.acts_as->uid, mount.acts_as->gid}];
    if (!mapping) mapping = make_id_mapping(*mount.acts_as, user_);
  }
  if (mappings.empty()) return;
  const Fd mount_namespace = open_file(concat("/proc/", init, "/ns/mnt"), O_RDONLY);
  // Each mount is covered by an id-mapped copy of itself and of the mounts beneath it.
  const auto cover_all = [&] {
    check(setns(mount_namespace.get(), CLONE_NEWNS), "enter the container");
    const Fd root = open_exact(AT_FDCWD, "/");
    for (const auto& [target, mount] : mounts_) {
      if (!mount.acts_as) continue;
      const Fd place = open_exact(root.get(), from_root(target));
      const Fd copy = clone_tree(place.get());
      const Fd& mapping = mappings.at({mount.acts_as->uid, mount.acts_as->gid});
      try {
        set_attributes(
            copy.get(),
            {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = static_cast<uint64_t>(mapping.get())},
            false);
      } catch (const SystemError&) {
        if (mount.writable) throw;
        continue;  // it shows what anyone may read
      }
      attach(copy.get(), place.get());
    }
  };
  if (Process::fork("start a process", cover_all).wait() != 0) {
    throw Refusal(
        "the container's user is not root, and a writable grant of root's is on a file "
        "system that has no id-mapped mounts",
        "run cordon as an ordinary user, or chown the workspace and the grants to one");
  }
}

}  // namespace cordon
