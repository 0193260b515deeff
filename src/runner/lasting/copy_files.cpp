// `cordon cp`. Commands may be changing both trees meanwhile, so every step goes from an open
// folder to one name in it, and follows no symlink.

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <array>

#include "base/disk_reserve.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "confine/identity.hpp"
#include "confine/mount_api.hpp"
#include "runner/lasting/names.hpp"
#include "runner/lasting/sandbox_path.hpp"
#include "workspace/copy/files.hpp"

namespace cordon {
namespace {

constexpr size_t kDeepest = 256, kMostTold = 20;
// A symlink that is copied out gets this time, by which a later cp knows not to follow it.
constexpr timespec kCopiedOut{4242, 0};
constexpr int kOpenEntry = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;

struct Argument {
  std::string sandbox;  // empty for the host
  std::string path;
};

Argument parse_argument(const std::string& text) {
  const auto name = sandbox_named_in(text);
  if (!name) return {"", text};
  return {parse_sandbox_name(*name), text.substr(name->size() + 1)};
}

// The host, or the sandbox.
struct Side {
  Fd root;
  std::optional<Identity> acts_as;
  bool is_inside = false;

  // Root touches a sandbox's files only with the rights that its commands have.
  template <typename Work>
  auto with_rights(Work work) const {
    struct Restore {
      bool is_needed;
      ~Restore() noexcept(false) {
        if (is_needed) make_files_as({geteuid(), getegid()}, /*keep_powers=*/true);
      }
    } const restore{acts_as.has_value()};
    if (acts_as) make_files_as(*acts_as, /*keep_powers=*/false);
    return work();
  }

  Fd find(const std::string& path) const {
    return with_rights([&] {
      Fd found = find_exact(root.get(), "." + path);
      if (found || errno == ENOENT) return found;
      if (errno != ELOOP) throw_errno("open", path);
      throw Refusal(concat(quote(path), " leads through a symlink, which cp does not follow"),
                    "name the real path");
    });
  }
};

// Symlinks of the host's own are followed, but none that a command could have made.
std::string real_host_path(const std::string& path, const FileAccess& access) {
  Resolver resolver;
  const HostPath& found = resolver.resolve(path);
  for (const Link& link : found.links) {
    struct stat status {};
    check(lstat(link.path.c_str(), &status), "read", link.path);
    if (!is_within_any(link.path, access.writable) && status.st_mtime != kCopiedOut.tv_sec)
      continue;
    throw Refusal(concat(quote(link.path), " is a symlink that a sandbox could have made"),
                  "name the real path");
  }
  return found.real;
}

// The kernel lets a file be renamed over a mount point of any other mount namespace.
void join_mounts(const Fd& mounts, bool is_root) {
  if (!is_root) {
    const Fd users(check(ioctl(mounts.get(), NS_GET_USERNS), "find the sandbox's users"));
    check(setns(users.get(), CLONE_NEWUSER), "join the sandbox's users");
  }
  check(setns(mounts.get(), CLONE_NEWNS), "join the sandbox's mounts");
  if (!is_root) drop_capabilities();
}

class TreeCopier {
 public:
  TreeCopier(const Side& from, const Side& to, const Fd& destination) : from_(from), to_(to) {
    if (!to.is_inside) reserve_.emplace(descriptor_path(destination.get()));
  }

  void copy(int from, const std::string& name, int to, const std::string& new_name,
            const std::string& shown, size_t depth = 0) {
    const Fd entry = from_.with_rights([&] { return open_source(from, name, shown, depth); });
    if (!entry) return;
    const struct stat status = status_of(entry.get());
    if (reserve_ && reserve_->level().room < std::min(status.st_size, status.st_blocks * 512))
      throw Refusal(concat("the disk has no room for ", quote(shown)), "free some, or copy less");
    // Git on the host obeys what such an entry holds, or points to.
    if (from_.is_inside && lowercase(new_name) == ".git")
      return leave_out(shown, "git would run what it names; use git bundle for commits");
    if (guarded.contains(shown)) return leave_out(shown, "on the host, its place is guarded");
    if (S_ISDIR(status.st_mode)) return copy_folder(entry, status, to, new_name, shown, depth);
    if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
      return copy_file(entry, status, to, new_name, shown);
    leave_out(shown, "it is not a file, a folder or a symlink");
  }

  std::set<std::string> guarded;  // paths of the source
  Strings notices;

 private:
  void leave_out(const std::string& shown, std::string_view why) {
    if (notices.size() < kMostTold) notices.push_back(concat("left out ", quote(shown), ": ", why));
  }

  // The type is known before the entry is really opened, which a device might notice.
  Fd open_source(int folder, const std::string& name, const std::string& shown,
                 size_t depth) const {
    Fd entry(openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!entry && errno == ENOENT && depth > 0) return entry;  // it has just been removed
    const mode_t type = status_of(check(entry.get(), "read", shown)).st_mode;
    if (!S_ISREG(type) && !S_ISDIR(type)) return entry;
    return Fd(check(openat(own_descriptors_.get(), concat(entry.get()).c_str(),
                           O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                    "read", shown));
  }

  void copy_folder(const Fd& folder, const struct stat& status, int to, const std::string& name,
                   const std::string& shown, size_t depth) {
    if (depth > kDeepest) {
      throw Refusal(concat(quote(shown), " is more than ", kDeepest, " folders deep"),
                    "pack it with tar, and copy that");
    }
    // The destination may lie in the source, as the workspace is on both sides.
    if (made_.contains({status.st_dev, status.st_ino})) return;
    const Strings names = from_.with_rights([&] { return list_folder(".", folder.get()); });
    bool is_new = false;
    const Fd copy = to_.with_rights([&] {
      is_new = mkdirat(to, name.c_str(), 0700) == 0;
      if (!is_new && errno != EEXIST) throw_errno("make a copy of", shown);
      return Fd(check(openat(to, name.c_str(), kOpenEntry | O_DIRECTORY | O_CLOEXEC),
                      "put a folder in the place of", name));
    });
    const struct stat made = status_of(copy.get());
    made_.emplace(made.st_dev, made.st_ino);
    for (const auto& inner : names)
      this->copy(folder.get(), inner, copy.get(), inner, join_path(shown, inner), depth + 1);
    if (is_new) to_.with_rights([&] { take_mode_and_time(status, copy); });
  }

  // The copy takes the name by a rename, so nothing that has the name now is written to.
  void copy_file(const Fd& file, const struct stat& status, int to, const std::string& name,
                 const std::string& shown) const {
    const std::string draft = "." + random_name();
    to_.with_rights([&] {
      try {
        if (S_ISLNK(status.st_mode)) {
          const std::string target = read_link("", file.get()).value_or("");
          check(symlinkat(target.c_str(), to, draft.c_str()), "make a copy of", shown);
          const std::array times{kCopiedOut, kCopiedOut};
          if (!to_.is_inside)
            check(utimensat(to, draft.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set a time");
        } else {
          const Fd copy(
              check(openat(to, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                    "make a copy of", shown));
          copy_content(file.get(), status, copy.get());
          take_mode_and_time(status, copy);
        }
        check(renameat(to, draft.c_str(), to, name.c_str()), "replace", name);
      } catch (...) {
        unlinkat(to, draft.c_str(), 0);
        throw;
      }
    });
  }

  // No copy is setuid or setgid, and on the host no other user can write one.
  void take_mode_and_time(const struct stat& status, const Fd& copy) const {
    check(fchmod(copy.get(), status.st_mode & (to_.is_inside ? 0777 : 0755)), "set a mode");
    const std::array times{status.st_atim, status.st_mtim};
    check(futimens(copy.get(), times.data()), "set a time");
  }

  const Side& from_;
  const Side& to_;
  const Fd own_descriptors_ = open_file("/proc/self/fd", O_PATH);
  std::optional<DiskReserve> reserve_;
  std::set<std::pair<dev_t, ino_t>> made_;
};

// A folder that is there, and one name in it.
struct Place {
  Fd folder;
  std::string name;
};

Place place_of(const Side& side, const FileAccess& access, const std::string& path,
               bool is_folder) {
  const std::string folder(is_folder ? path : parent_path(path));
  Fd opened = side.find(side.is_inside ? folder : real_host_path(folder, access));
  if (!opened) {
    throw Refusal(
        concat("there is no folder ", quote(folder), side.is_inside ? " in the sandbox" : ""),
        "make it first, or name another");
  }
  return {std::move(opened), is_folder ? "." : std::string(base_name(path))};
}

bool is_folder_at(const Side& side, const FileAccess& access, const std::string& path) {
  const Fd found = side.find(side.is_inside ? path : real_host_path(path, access));
  return found && S_ISDIR(status_of(found.get()).st_mode);
}

}  // namespace

Strings copy_files(const std::string& source, const std::string& destination) try {
  const Argument from = parse_argument(source), to = parse_argument(destination);
  if (from.sandbox.empty() == to.sandbox.empty() || from.path.empty()) {
    throw Refusal("cp needs one path on the host and one as NAME:PATH",
                  "write ./ before a path of the host that has a colon");
  }
  Answered answered = call_sandbox({from.sandbox + to.sandbox}, "cp");
  const auto access = unpacked<FileAccess>(answered.body);
  const Side inside{std::move(answered.descriptors.at(0)), access.acts_as, true};
  const Side host{open_file("/", O_PATH)};
  const Side& reading = from.sandbox.empty() ? host : inside;
  const Side& writing = from.sandbox.empty() ? inside : host;
  const Caller caller = current_caller();
  const auto absolute = [&](const Argument& given) {
    return absolute_path(given.path.empty() ? "." : given.path,
                         given.sandbox.empty() ? caller.folder : access.start_folder, caller.home);
  };
  const std::string from_path = absolute(from), to_path = absolute(to);

  // As for cp -a: FOLDER/. names what is in it, and a folder that is there gets the copy inside it.
  const bool takes_contents = base_name(from.path) == "." || from_path == "/";
  const Place read = place_of(reading, access, from_path, takes_contents);
  const bool goes_inside = is_folder_at(writing, access, to_path) ||
                           (to.path.ends_with('/') && !is_folder_at(reading, access, from_path));
  Place written = place_of(writing, access, to_path, goes_inside);
  if (goes_inside) written.name = read.name;
  TreeCopier copier(reading, writing, written.folder);
  if (!writing.is_inside) {
    // What the user has named is theirs to replace.
    const std::string named = read_link(descriptor_path(written.folder.get())).value_or("");
    const std::string copy = normal_path(join_path(named, written.name));
    for (const auto& path : access.guarded) {
      if (is_within(path, copy) && (path != copy || (goes_inside && !takes_contents)))
        copier.guarded.insert(rebase_path(path, copy, from_path));
    }
  }
  if (access.acts_as) leave_groups(*access.acts_as);
  join_mounts(answered.descriptors.at(1), access.acts_as.has_value());
  copier.copy(read.folder.get(), read.name, written.folder.get(), written.name, from_path);
  return std::move(copier.notices);
} catch (const SystemError& error) {
  throw Refusal(error.what(), "name paths that you, and the sandbox's commands, can read or write");
}

}  // namespace cordon
