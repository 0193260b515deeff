#include <linux/openat2.h>
#include <sys/syscall.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/mounts.hpp"
#include "workspace/copy/copy.hpp"
#include "workspace/copy/overlay.hpp"
#include "workspace/system.hpp"

namespace cordon {
namespace {

constexpr int kFolder = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

struct statx status_at(int folder, const std::string& name) {
  struct statx status {};
  check(statx(folder, name.c_str(), AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
              STATX_BASIC_STATS | STATX_MNT_ID, &status),
        "inspect", name);
  return status;
}

Fd open_inside(const Fd& root, const std::string& path) {
  open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return Fd(check(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how), "open", path));
}

// Moves a folder by making it anew and renaming each file, which the kernel copies up. It adds to
// a folder that is there, so a move that failed halfway can be undone by the reverse one.
void move_folder(int from, const std::string& name, int to, const std::string& new_name,
                 int depth = 0) {
  constexpr int kDeepest = 256;  // each level takes two descriptors, and some stack
  if (depth > kDeepest) throw SystemError("move a folder", ELOOP);
  const struct statx status = status_at(from, name);
  const Fd old_folder = open_file(name, kFolder, 0, from);
  const bool made = mkdirat(to, new_name.c_str(), S_IRWXU) == 0;
  const Fd new_folder = open_file(new_name, kFolder, 0, to);
  check(fchmod(old_folder.get(), status.stx_mode | S_IRWXU), "open", name);
  check(fchmod(new_folder.get(), status.stx_mode | S_IRWXU), "open", name);
  for (const auto& child : list_folder(".", old_folder.get())) {
    if (renameat2(old_folder.get(), child.c_str(), new_folder.get(), child.c_str(),
                  RENAME_NOREPLACE) == 0) {
      continue;
    }
    if (errno != EXDEV && errno != EEXIST) throw_errno("move", child);
    move_folder(old_folder.get(), child, new_folder.get(), child, depth + 1);
  }
  check(unlinkat(from, name.c_str(), AT_REMOVEDIR), "remove", name);
  const std::array times{timespec{0, UTIME_OMIT},
                         timespec{status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec}};
  if (made) futimens(new_folder.get(), times.data());
  check(fchmod(new_folder.get(), status.stx_mode), "set the mode of", name);
}

void move_to_upper_layer(int parent, const std::string& name) {
  const std::string draft = "." + random_name();
  try {
    move_folder(parent, name, parent, draft);
    check(renameat2(parent, draft.c_str(), parent, name.c_str(), RENAME_NOREPLACE), "move", name);
  } catch (const SystemError&) {
    move_folder(parent, draft, parent, name);
  }
}

class FolderRenamer : public Extension {
 public:
  explicit FolderRenamer(const TreeCopy& copy) : copy_(copy) {}

  void amend(Plan& plan) override {
    plan.watch.calls.insert(plan.watch.calls.end(), {"rename", "renameat", "renameat2"});
    const std::string source = copy_.substitute().source;
    for (const Rule& rule : plan.rules) {
      const std::string path = path_in_copy(rule.target).value_or("");
      for (std::string_view part = path; !part.empty(); part = folder_of(part))
        fixed_.emplace(part);
      const auto* overlay = std::get_if<CopyOnWrite>(&rule.action);
      if (overlay && overlay->required && (overlay->source == source || overlay->base == source)) {
        views_[rule.target] = path_within(overlay->source, source).value_or("");
      }
    }
  }

  void attach(const BuiltSandbox& sandbox) override { init_ = sandbox.init; }

  void on_call(const WatchedCall& call) override try {
    if (call.refusal != 0) return;
    if (call.is("rename")) return prepare_rename(call, AT_FDCWD, 0);
    if (!call.is("renameat") && !call.is("renameat2")) return;
    prepare_rename(call, static_cast<int>(call.arguments[0]), 1);
    if (call.is("renameat2") && (call.arguments[4] & RENAME_EXCHANGE) != 0) {
      prepare_rename(call, static_cast<int>(call.arguments[2]), 3);
    }
  } catch (const SystemError&) {
    // The call goes on as it is, and the kernel tells the command what is wrong with it.
  }

 private:
  std::optional<std::string> path_in_copy(std::string_view inside) const {
    for (std::string_view above = inside; above.size() > 1;) {
      above = parent_path(above);
      if (const auto view = views_.find(above); view != views_.end()) {
        return rebase_path(inside, above, view->second);
      }
    }
    return std::nullopt;
  }

  bool is_own_mount(uint64_t id) const {
    const std::string table =
        read_all(open_file(concat("/proc/", init_, "/mountinfo"), O_RDONLY).get());
    for (const auto line : split(table, '\n')) {
      if (line.starts_with(concat(id, " ")))
        return views_.contains(parse_mountinfo(line).at(0).path);
    }
    return false;
  }

  void prepare_rename(const WatchedCall& call, int from, size_t path_argument) const {
    auto path = call.path_at(path_argument);
    if (!path || path->empty()) return;
    const std::string process = concat("/proc/", call.thread);
    if (!path->starts_with('/')) {
      const auto start =
          read_link(from == AT_FDCWD ? process + "/cwd" : concat(process, "/fd/", from));
      if (!start) return;
      path = join_path(*start, *path);
    }
    while (path->size() > 1 && path->ends_with('/')) path->pop_back();
    const std::string name(base_name(*path));
    if (name.empty() || name == "." || name == "..") return;

    const Fd root = open_file(process + "/root", O_PATH);
    const Fd parent = open_inside(root, std::string(parent_path(*path)));
    const struct statx folder = status_at(parent.get(), name);
    if (!S_ISDIR(folder.stx_mode) || !call.is_waiting()) return;
    const std::string real = join_path(path_of(parent.get()), name);
    const auto inside = path_in_copy(real);
    if (!inside || fixed_.contains(*inside)) return;
    copy_.follow_source();
    const auto shown = copy_.locate(*inside);
    // From outside the sandbox's mount namespace a pinned folder would move, so only Cordon's own
    // mount is touched, where paths mean what the plan says.
    if (shown && shown->merged_with && is_own_mount(folder.stx_mnt_id))
      move_to_upper_layer(parent.get(), name);
  }

  const TreeCopy& copy_;
  pid_t init_ = 0;
  // The folder of the copy that each of its mounts shows, by the mount's path inside.
  std::map<std::string, std::string, std::less<>> views_;
  Paths fixed_;  // mount points, and the folders above them
};

}  // namespace

std::unique_ptr<Extension> make_folder_renamer(const TreeCopy& copy) {
  return std::make_unique<FolderRenamer>(copy);
}

}  // namespace cordon
