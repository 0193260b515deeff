#include "backend/container/check.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "confine/pidfd.hpp"
#include "plan/guards.hpp"

namespace cordon {
namespace {

// Returns the words after "Name:" in /proc/PID/status.
std::vector<std::string_view> status_field(std::string_view status, std::string_view name) {
  for (const auto line : split(status, '\n')) {
    if (line.starts_with(name)) return split(trim(line.substr(name.size())), ' ');
  }
  return {"absent"};
}

// An image's symlinks can send a mount anywhere, so its path proves little. This function and the
// next also check what is mounted there.
bool is_kernels_mount(const HostMount& mount, const Fd& place) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kTypesByFolder{
      {{"/proc", "proc"},
       {"/sys", "sysfs"},
       {"/sys/fs/cgroup", "cgroup"},
       {"/sys/fs/cgroup", "cgroup2"},
       {"/dev/pts", "devpts"},
       {"/dev/mqueue", "mqueue"}}};
  const std::string& point = mount.path;
  const mode_t mode = status_of(place.get()).st_mode;
  if (S_ISCHR(mode) || S_ISBLK(mode)) return true;
  // A rootless engine may be unable to mount a /sys of its own.
  if (is_file_at(place, point)) return is_within(point, "/sys");
  for (const auto& [folder, type] : kTypesByFolder) {
    if (is_within(point, folder) && mount.type == type) return true;
  }
  if (point == "/dev" || point == "/dev/shm" || point == "/sys/fs/cgroup") {
    return mount.type == "tmpfs" && mount.root == "/";
  }
  return S_ISDIR(mode) && is_read_only(place) && list_folder(".", place.get()).empty();  // a mask
}

// An engine keeps its /etc/hosts and the like in a folder that is named by the container's ID.
bool is_engines_file(std::string_view path, const HostMount& mount, const Fd& place) {
  auto parts = split(mount.root, '/');
  std::erase(parts, "userdata");
  const auto is_its_source = [&](std::string_view folder, std::string_view name) {
    return !digest_hex(concat(kDigestPrefix, folder)).empty() && name == base_name(path);
  };
  return std::adjacent_find(parts.begin(), parts.end(), is_its_source) != parts.end() ||
         is_file_at(place, std::string(path));
}

class Examiner {
 public:
  Examiner(pid_t init, const Engine& engine, const Plan& plan)
      : engine_(engine),
        plan_(plan),
        process_(open_file(concat("/proc/", init), O_PATH)),
        root_(open_file("root", O_PATH, 0, process_.get())) {}

  void check_privileges() const {
    const std::string status = read("status");
    const auto is = [&](std::string_view name, std::string_view value) {
      return status_field(status, name) == std::vector{value};
    };
    constexpr std::string_view kNone = "0000000000000000";
    demand(is("CapBnd:", kNone) && is("CapPrm:", kNone) && is("NoNewPrivs:", "1"),
           "an empty set of privileges");
    // A rootless engine has no group to give but the caller's.
    demand(engine_.is_rootless() || status_field(status, "Groups:").empty() ||
               is("Groups:", concat(plan_.outside.gid)),
           "only its user's own group");
  }

  Strings own_namespaces() const {
    Strings own;
    for (const std::string name : {"user", "mount", "pid", "ipc", "uts", "cgroup", "net"}) {
      const std::string link = name == "mount" ? "ns/mnt" : "ns/" + name;
      const auto theirs = read_link(link, process_.get());
      const bool is_own = theirs && theirs != read_link("/proc/self/" + link);
      if (name == "net" && !plan_.own_network) {
        demand(!is_own, "this host's network");
        continue;
      }
      demand(is_own || name == "user", concat("a ", name, " namespace"));
      if (is_own) own.push_back(name);
    }
    return own;
  }

  void check_shm() const {
    demand(!is_read_only(open_file("dev/shm", O_PATH, 0, root_.get())), "a writable /dev/shm");
  }

  uint64_t shm_size(uint64_t asked) const {
    struct statfs shm {};
    check(fstatfs(open_file("dev/shm", O_PATH, 0, root_.get()).get(), &shm), "inspect /dev/shm");
    const uint64_t size = shm.f_blocks * shm.f_bsize;
    demand(size - asked < static_cast<uint64_t>(shm.f_bsize), "that --shm-size");
    return size;
  }

  // Returns Examined::has_unknown_mount.
  bool check_mounts(const ContainerMounts& mounts) const {
    bool has_unknown = false;
    const auto table = parse_mountinfo(read("mountinfo"));
    demand(!table.empty(), "a table of mounts");
    for (const HostMount& other : mounts.check_shown(root(), table)) {
      if (is_in_every_container(other)) continue;
      has_unknown = true;
      if (mounts.is_granted(other.path)) continue;
      throw Refusal(
          concat("the engine added a mount at ", quote(other.path), ", which is no grant"),
          "take it out of the engine's settings (Podman's mounts.conf or "
          "containers.conf), or use --backend native");
    }
    return has_unknown;
  }

  int root() const { return root_.get(); }

 private:
  bool is_in_every_container(const HostMount& mount) const {
    const Fd place = open_exact(root(), from_root(mount.path));
    if (is_kernel_path(mount.path)) return is_kernels_mount(mount, place);
    if (mount.path == kFipsFolder) return mount.root.ends_with("/back-ends/FIPS");
    return std::any_of(kEnginesFiles.begin(), kEnginesFiles.end(), [&](std::string_view path) {
      return resolve_in_tree(root(), path).real == mount.path &&
             is_engines_file(path, mount, place);
    });
  }

  std::string read(const std::string& name) const {
    return read_if_regular(name, process_.get()).value_or("");
  }

  void demand(bool holds, std::string_view what) const {
    if (holds) return;
    throw Refusal(concat(engine_.name(), " did not give the container ", what),
                  "look at the engine's own settings, or use --backend native");
  }

  const Engine& engine_;
  const Plan& plan_;
  Fd process_, root_;
};

class GuardWatch : public Extension {
 public:
  explicit GuardWatch(Strings guards) : guards_(std::move(guards)) {}

  void attach(const BuiltSandbox& sandbox) override {
    table_ = open_file(concat("/proc/", pid_in_proc(sandbox.pidfd), "/mountinfo"), O_RDONLY);
    changes_ = Fd(check(epoll_create1(EPOLL_CLOEXEC), "watch the mounts"));
    epoll_event change{EPOLLPRI};
    check(epoll_ctl(changes_.get(), EPOLL_CTL_ADD, table_.get(), &change), "watch the mounts");
    const auto present = mount_points();
    // A path that had gone before the container started got no mount.
    std::erase_if(guards_, [&](const auto& guard) { return !present.contains(guard); });
  }

  int descriptor() const override { return changes_.get(); }

  void on_ready() override {
    if (const auto loss = find_loss(); !loss.empty()) throw std::runtime_error(loss);
  }

  // A rename moves a mount and causes no event, so this looks once more.
  void finish(Receipt& receipt) override {
    if (!table_) return;
    if (auto loss = find_loss(); !loss.empty()) receipt.outcome = BackendFailed{std::move(loss)};
  }

 private:
  std::set<std::string> mount_points() const {
    check(lseek(table_.get(), 0, SEEK_SET), "read the sandbox's mounts");
    std::set<std::string> paths;
    for (auto& mount : parse_mountinfo(read_all(table_.get(), SIZE_MAX))) {
      paths.insert(std::move(mount.path));
    }
    return paths;
  }

  std::string find_loss() const {
    const auto present = mount_points();
    for (const auto& guard : guards_) {
      if (present.contains(guard)) continue;
      return quote(guard) +
             " was moved or replaced during the run, and an engine cannot put its guard back; "
             "check it, and leave it alone while a run lasts, or use --backend native";
    }
    return "";
  }

  Strings guards_;
  Fd table_, changes_;
};

}  // namespace

Started accept_init(int listener, const Engine& engine, Identity user) {
  Fd channel(check(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC), "accept init"));
  ucred peer{};
  socklen_t size = sizeof peer;
  check(getsockopt(channel.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify init");
  if (peer.pid == 0) {
    throw Refusal(concat(engine.name(),
                         "'s containers are outside this PID namespace, so their "
                         "limits cannot be checked"),
                  "run cordon where the engine runs, or use --backend native");
  }
  if (peer.uid != user.uid || peer.gid != user.gid) {
    throw Refusal(concat(engine.name(), " runs the container as ", peer.uid, ":", peer.gid,
                         " instead of ", user.uid, ":", user.gid, ", as a rootless daemon does"),
                  "use an engine that root runs, podman with no --engine-socket, or --backend "
                  "native");
  }
  return {peer.pid, Fd(check(syscall(SYS_pidfd_open, peer.pid, 0), "watch init")),
          std::move(channel)};
}

ResolvedPaths resolve_in_container(pid_t init, const Engine& engine, const Plan& plan,
                                   const ContainerMounts& mounts, const Targets& paths) {
  const Examiner examiner(init, engine, plan);
  const int root = examiner.root();
  const auto demand_no_symlink = [&](const std::string& path) {
    if (read_link(from_root(path), root)) refuse_redirect(path, resolve_in_tree(root, path).real);
  };
  for (const char* path : {"/dev", "/proc", "/sys"}) demand_no_symlink(path);
  if (engine.is_podman()) {
    demand_no_symlink(join_path(resolve_in_tree(root, parent_path(kSecretsFolder)).real,
                                base_name(kSecretsFolder)));
  }
  ResolvedPaths resolved;
  for (const auto& path : paths) resolved[path] = resolve_in_tree(root, path);
  examiner.check_mounts(mounts);  // any other would hide a part of the image
  return resolved;
}

Examined examine_container(pid_t init, const Engine& engine, const Plan& plan,
                           const ContainerMounts& mounts, const Limits& limits) {
  const Examiner examiner(init, engine, plan);
  examiner.check_privileges();
  Examined found{{.masks = mounts.masks()}};
  found.enforced.namespaces = examiner.own_namespaces();
  if (is_limited(limits.shm)) found.enforced.limits.shm = examiner.shm_size(*limits.shm);
  if (needs_cgroup(limits)) {
    found.cgroup = adopt_cgroup(limits, init);
    found.cgroup->restart_cpu_time();  // the time that the engine has spent there is not the run's
  }
  found.has_unknown_mount = examiner.check_mounts(mounts);
  if (!mounts.has_mount_at("/dev/shm")) examiner.check_shm();
  return found;
}

std::unique_ptr<Extension> make_guard_watch(const Plan& plan, const HostFacts& facts) {
  Strings targets;
  const GuardList list(plan, facts);
  for (const Guard& guard : list.guards()) targets.push_back(guard.place.target);
  return targets.empty() ? nullptr : std::make_unique<GuardWatch>(std::move(targets));
}

}  // namespace cordon
