#include "host/special_files.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include <deque>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/facts.hpp"
#include "host/folder_reader.hpp"
#include "host/git/folder_scan.hpp"
#include "host/kernel.hpp"

namespace cordon {
namespace {

// So many are searched in one grant. The receipt declares that its masks may miss something, so a
// start need not wait for all of a large one.
constexpr size_t kMostEntries = 20'000;

// A socket that an earlier run left behind has to stay removable. Connecting with another type of
// socket tells whether there is a server, which does not notice.
bool has_server(const std::string& path) {
  const Fd place(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!place) return false;
  const Fd probe(check(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  sockaddr_un address{AF_UNIX};
  concat("/proc/self/fd/", place.get()).copy(address.sun_path, sizeof address.sun_path - 1);
  return connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno != ECONNREFUSED;
}

// Looks in `folders`, which are relative to `top`. If it `descends`, the nearest come first.
Strings endpoints_in(const std::string& top, const Strings& folders, bool descends, bool fifos,
                     bool sockets) {
  Strings found;
  size_t left = descends ? kMostEntries : SIZE_MAX;
  for (std::deque<std::string> queue(folders.begin(), folders.end()); !queue.empty() && left > 0;
       queue.pop_front()) {
    const std::string folder = join_path(top, queue.front());
    FolderReader reader(opendir(folder.c_str()), folder);
    for (const dirent* entry = nullptr; left > 0 && (entry = reader.next()) != nullptr; --left) {
      const mode_t type = reader.type_of(*entry);
      if (S_ISREG(type)) continue;
      const std::string path = join_path(folder, entry->d_name);
      if (S_ISDIR(type) && descends) queue.push_back(path);
      if ((S_ISFIFO(type) && fifos) || (S_ISSOCK(type) && sockets && has_server(path)))
        found.push_back(path);
    }
  }
  std::ranges::sort(found);
  return found;
}

bool is_privileged(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) return false;
  return (status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
         ((status.st_mode & 0111) != 0 &&
          lgetxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

Strings privileged_in(const std::string& top, const FolderScan& scan) {
  Strings found;
  for (const auto& name : scan.found().with_programs) {
    const std::string folder = join_path(top, name);
    FolderReader reader(opendir(folder.c_str()), folder);
    while (const dirent* entry = reader.next()) {
      const std::string path = join_path(folder, entry->d_name);
      if (S_ISREG(reader.type_of(*entry)) && is_privileged(path)) found.push_back(path);
    }
  }
  std::ranges::sort(found);
  return found;
}

class SpecialFileFinder {
 public:
  SpecialFileFinder(const Policy& policy, const HostFacts& facts, Resolver& resolver)
      : policy_(policy), facts_(facts), resolver_(resolver) {}

  SpecialFiles find() && {
    const auto mode = policy_.workspace.mode;
    if (facts_.workspace && mode != WorkspaceMode::kCopy) {
      trees_.push_back({mode == WorkspaceMode::kWrite ? GrantKind::kWrite : GrantKind::kRead,
                        *facts_.workspace});
    }
    if (facts_.state && facts_.state->exists())
      trees_.push_back({GrantKind::kWrite, *facts_.state, facts_.home.real});
    trees_.insert(trees_.end(), facts_.grants.begin(), facts_.grants.end());
    note_writable_places();
    for (const FoundGrant& tree : trees_) {
      // Landlock alone guards the endpoints of the backend that has no mounts.
      if (policy_.backend != BackendKind::kLandlock) add_endpoints(tree);
      const bool is_writable = tree.kind == GrantKind::kWrite || tree.kind == GrantKind::kSocket;
      if (facts_.caller.is_root && is_writable) add_privileged(tree.source);
    }
    return std::move(found_);
  }

 private:
  static const std::string& place_of(const FoundGrant& tree) {
    return tree.at.empty() ? tree.source.real : tree.at;
  }

  void note_writable_places() {
    writable_places_ = {"/tmp", "/var/tmp", "/dev/shm", "/run", facts_.home.real};
    for (const HostPath& folder : facts_.tmpfs) writable_places_.insert(folder.real);
    if (facts_.workspace && policy_.workspace.mode == WorkspaceMode::kCopy)
      writable_places_.insert(facts_.workspace->real);
    for (const FoundGrant& tree : trees_) {
      if (tree.kind != GrantKind::kRead) writable_places_.insert(place_of(tree));
      GrantKind& kind = kinds_.try_emplace(tree.source.real, tree.kind).first->second;
      kind = std::max(kind, tree.kind);
    }
  }

  // A rule that lets a folder be written holds for all beneath it, whatever is mounted there. With
  // the first ABI, no file could be moved to another folder.
  bool landlock_guards_fifos_at(std::string_view place) const {
    if (place != "/" && is_within_any(parent_path(place), writable_places_)) return false;
    return abi_ >= kLandlockRenames;
  }

  // The most specific grant decides.
  GrantKind kind_at(std::string_view path) const {
    while (path.size() > 1 && !kinds_.contains(path)) path = parent_path(path);
    return kinds_.at(path);
  }

  bool is_workspace(const HostPath& path) const {
    return facts_.git.scan && path.real == facts_.workspace->real;
  }

  void add_endpoints(const FoundGrant& tree) {
    const HostPath& source = tree.source;
    if (tree.kind > GrantKind::kWrite || source.is_file()) return;
    const bool is_read_only = tree.kind == GrantKind::kRead;
    const bool fifos = is_read_only && !landlock_guards_fifos_at(place_of(tree));
    if (fifos && !source.is_folder() && kind_at(source.real) == GrantKind::kRead) {
      throw Refusal(concat(quote(source.real), " is a FIFO, which cannot be kept read-only there"),
                    "pass it on stdin or with --keep-fd, or grant it with --write");
    }
    found_.may_miss_fifos |= fifos;
    found_.needs_write_rules |= is_read_only && !fifos;
    if (!source.is_folder() || source.real == "/") return;

    const bool sockets = abi_ < kLandlockSocketPaths;
    if (!fifos && !sockets) return;
    const auto scan = is_workspace(source) ? facts_.git.scan : nullptr;
    const auto look = [top = source.real, scan, fifos, sockets] {
      const Strings folders = scan ? scan->found().with_endpoints : Strings{""};
      return endpoints_in(top, folders, /*descends=*/!scan, fifos, sockets);
    };
    for (const auto& path : observed(look)) {
      const HostPath& endpoint = resolver_.resolve(path);
      const GrantKind most = S_ISFIFO(endpoint.mode) ? GrantKind::kRead : GrantKind::kWrite;
      if (endpoint.exists() && endpoint.links.empty() && kind_at(path) <= most)
        found_.endpoints.push_back(endpoint);
    }
  }

  void add_privileged(const HostPath& source) {
    const auto refuse = [](const std::string& path, std::string_view otherwise) {
      throw Refusal(concat(quote(path),
                           " is setuid, setgid or has capabilities, and root's "
                           "command could rewrite it"),
                    concat("take that away with chmod ug-s or setcap -r, or ", otherwise));
    };
    if (source.is_file()) {
      const auto look = [path = source.real] { return Strings(is_privileged(path) ? 1 : 0); };
      if (!observed(look).empty()) refuse(source.real, "grant it with --read");
    }
    if (!source.is_folder() || source.real == "/") return;
    // The workspace's scan is always up to date by now.
    const bool is_scanned = is_workspace(source);
    const auto scan = is_scanned ? facts_.git.scan : std::make_shared<FolderScan>(source.real);
    const auto look = [top = source.real, scan, is_scanned] {
      if (!is_scanned) scan->look({});
      return privileged_in(top, *scan);
    };
    for (const auto& path : observed(look)) {
      if (policy_.backend == BackendKind::kLandlock) refuse(path, "use --backend native");
      found_.privileged.push_back(resolver_.resolve(path));
    }
    scan->save();
  }

  const Policy& policy_;
  const HostFacts& facts_;
  Resolver& resolver_;
  std::vector<FoundGrant> trees_;
  std::map<std::string_view, GrantKind> kinds_;  // by source
  std::set<std::string_view> writable_places_;
  // Any Landlock rule on files forbids mounting, which a nested sandbox needs.
  const int abi_ = policy_.syscalls.nested.value_or(false) ? 0 : landlock_abi();
  SpecialFiles found_;
};

}  // namespace

SpecialFiles find_special_files(const Policy& policy, const HostFacts& facts, Resolver& resolver) {
  if (policy.backend == BackendKind::kSandboxExec) return {};
  return SpecialFileFinder(policy, facts, resolver).find();
}

}  // namespace cordon
