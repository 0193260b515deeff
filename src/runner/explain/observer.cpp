#include "runner/explain/observer.hpp"

#include <linux/openat2.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include <cstring>
#include <memory>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/toolchains.hpp"
#include "plan/seccomp/exceptions.hpp"
#include "policy/hosts.hpp"

namespace cordon {
namespace {

constexpr size_t kMostAttempts = 100'000, kMostOpened = 5000;

struct PathCall {
  const char* name;
  unsigned path;    // the argument
  bool has_folder;  // in the argument before it
  Use use;
  bool creates = false;  // it can succeed where nothing has that name yet
};

constexpr auto kPathCalls = std::to_array<PathCall>({
    {"open", 0, false, Use::kRead},
    {"openat", 1, true, Use::kRead},
    {"openat2", 1, true, Use::kRead},
    {"creat", 0, false, Use::kChange, true},
    {"execve", 0, false, Use::kRead},
    {"execveat", 1, true, Use::kRead},
    {"chdir", 0, false, Use::kRead},
    {"stat", 0, false, Use::kLook},
    {"lstat", 0, false, Use::kLook},
    {"newfstatat", 1, true, Use::kLook},
    {"statx", 1, true, Use::kLook},
    {"statfs", 0, false, Use::kLook},
    {"access", 0, false, Use::kLook},
    {"faccessat", 1, true, Use::kLook},
    {"faccessat2", 1, true, Use::kLook},
    {"readlink", 0, false, Use::kLook},
    {"readlinkat", 1, true, Use::kLook},
    {"inotify_add_watch", 1, false, Use::kLook},
    {"mkdir", 0, false, Use::kMakeFolder, true},
    {"mkdirat", 1, true, Use::kMakeFolder, true},
    {"mknod", 0, false, Use::kCreate, true},
    {"mknodat", 1, true, Use::kCreate, true},
    {"link", 1, false, Use::kCreate, true},
    {"linkat", 3, true, Use::kCreate, true},
    {"symlink", 1, false, Use::kCreate, true},
    {"symlinkat", 2, true, Use::kCreate, true},
    {"rename", 1, false, Use::kReplace, true},
    {"renameat", 3, true, Use::kReplace, true},
    {"renameat2", 3, true, Use::kReplace, true},
    {"unlink", 0, false, Use::kReplace},
    {"unlinkat", 1, true, Use::kReplace},
    {"rmdir", 0, false, Use::kReplace},
    {"chmod", 0, false, Use::kChange},
    {"fchmodat", 1, true, Use::kChange},
    {"chown", 0, false, Use::kChange},
    {"fchownat", 1, true, Use::kChange},
    {"setxattr", 0, false, Use::kChange},
    {"truncate", 0, false, Use::kChange},
    {"utimensat", 1, true, Use::kChange},
});

const PathCall* find_path_call(const WatchedCall& call) {
  static const auto by_number = [] {
    std::map<int, const PathCall*> calls;
    for (const PathCall& each : kPathCalls) calls[seccomp_syscall_resolve_name(each.name)] = &each;
    return calls;
  }();
  const auto found = by_number.find(call.number);
  const bool known = found != by_number.end() && call.architecture == seccomp_arch_native();
  return known ? found->second : nullptr;
}

// Zeroes where it cannot be read.
template <typename Value>
Value value_at(const WatchedCall& call, size_t argument, size_t size = sizeof(Value)) {
  Value value{};
  const iovec ours{&value, sizeof value};
  const iovec theirs{reinterpret_cast<void*>(call.arguments.at(argument)), size};
  process_vm_readv(call.thread, &ours, 1, &theirs, 1, 0);
  return value;
}

// Returns the use, and whether the call creates. Flags follow the path, and can change both.
std::pair<Use, bool> use_of(const PathCall& known, const WatchedCall& call) {
  const std::string_view name = known.name;
  const uint64_t flags = name == "openat2" ? value_at<uint64_t>(call, known.path + 1)
                                           : call.arguments.at(known.path + 1);
  if (name.find("access") != kNotFound && (flags & W_OK) != 0) return {Use::kAskToWrite, false};
  if (!name.starts_with("open")) return {known.use, known.creates};
  const bool creates = (flags & O_CREAT) != 0;
  if (creates && (flags & O_EXCL) != 0) return {Use::kCreate, true};
  if ((flags & O_ACCMODE) != O_RDONLY) return {Use::kChange, creates};
  return {(flags & O_PATH) != 0 ? Use::kLook : Use::kRead, creates};
}

Fd root_of(pid_t thread) {
  return Fd(open(concat("/proc/", thread, "/root").c_str(), O_PATH | O_CLOEXEC));
}

// Returns the absolute path, or nothing if it starts at a descriptor that is no file.
std::string path_from_folder(pid_t thread, int folder, const std::string& given) {
  if (given.starts_with('/')) return join_path("/", given);
  const std::string link = folder == AT_FDCWD ? "cwd" : concat("fd/", folder);
  const std::string start = read_link(concat("/proc/", thread, "/", link)).value_or("");
  if (!start.starts_with('/')) return "";
  return given.empty() ? start : join_path(start, given);
}

std::string link_to(const Fd& place) { return concat("/proc/self/fd/", place.get()); }

bool is_mount_point(const Fd& place) {
  struct statx status {};
  return statx(place.get(), "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

bool is_udp(const WatchedCall& call) {
  std::array<char, 32> name{};
  const std::string socket =
      concat("/proc/", call.thread, "/fd/", static_cast<int>(call.arguments[0]));
  getxattr(socket.c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  return std::string_view(name.data()).starts_with("UDP");
}

Fd find_inside(const Fd& root, const std::string& path, bool follows = true) {
  const open_how how{.flags = O_PATH | O_CLOEXEC | (follows ? 0U : O_NOFOLLOW),
                     .resolve = RESOLVE_IN_ROOT};
  return Fd(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how));
}

// Whether the host has no symlink on the way to a path, be the path there or not.
bool is_free_of_links(const std::string& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  return Fd(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)) || errno == ENOENT;
}

bool is_read_only(const Fd& place) {
  struct stat status {};
  struct statvfs system {};
  return fstat(place.get(), &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
         fstatvfs(place.get(), &system) == 0 && (system.f_flag & ST_RDONLY) != 0;
}

// These would refresh git's index if they could, and work as well without.
bool only_reads_git(pid_t thread) {
  const Fd file(open(concat("/proc/", thread, "/cmdline").c_str(), O_RDONLY | O_CLOEXEC));
  const std::string line = file ? read_all(file.get()) : "";
  const auto words = split(line, '\0');
  return contains(words, "status") || contains(words, "diff") || contains(words, "describe");
}

}  // namespace

std::set<uint16_t> listening_ports(const std::string& process) {
  std::set<uint16_t> ports;
  for (const char* table : {"/net/tcp", "/net/tcp6"}) {
    const Fd file(open((process + table).c_str(), O_RDONLY | O_CLOEXEC));
    const std::string text = file ? read_all(file.get()) : "";
    for (const auto line : split(text, '\n')) {
      const auto fields = split(line, ' ');
      if (fields.size() <= 3 || fields[3] != "0A") continue;
      const std::string port(fields[1].substr(fields[1].find(':') + 1));
      ports.insert(static_cast<uint16_t>(std::stoul(port, nullptr, 16)));
    }
  }
  return ports;
}

void Observer::watch(Plan& plan) {
  plan.watch.refused = true;
  plan.watch.calls.insert(plan.watch.calls.end(), {"bind", "connect"});
  for (const PathCall& call : kPathCalls) plan.watch.calls.emplace_back(call.name);
  own_network_ = plan.own_network;
  is_root_ = plan.root != RootMethod::kNotRoot;
  const mode_t setgid = contains(plan.filter.allow, "@setgid") ? 0 : S_ISGID;
  refused_bits_ = plan.filter.for_root ? S_ISUID | setgid : 0;
  for (const auto& variable : plan.environment) found_.given_variables.insert(variable.first);
  layout_ = {};
  for (const Rule& rule : plan.rules) {
    // These two say nothing of what is at their target.
    if (!is_one_of<Pin, Seal>(rule.action)) layout_.put(rule);
  }
}

void Observer::see(const WatchedCall& call) {
  if (see_special_mode(call)) return;
  if (call.refusal != 0) {
    see_refusal(call);
  } else if (const PathCall* known = find_path_call(call)) {
    const int folder =
        known->has_folder ? static_cast<int>(call.arguments.at(known->path - 1)) : AT_FDCWD;
    const auto [use, creates] = use_of(*known, call);
    const std::string path =
        see_path(call.thread, folder, call.path_at(known->path).value_or(""), use, creates);
    if (!path.empty() && call.number == SYS_execve) see_interpreter(call.thread, path);
  } else if (call.is("connect") || call.is("bind")) {
    see_address(call);
  }
}

void Observer::see_refusal(const WatchedCall& call) {
  if (call.architecture == SCMP_ARCH_X86 && call.number == kSocketcall) {
    const auto kind = static_cast<uint32_t>(call.arguments[0]);
    if (kind == kMakeSocket || kind == kMakeSocketPair) {
      found_.calls.emplace(kind == kMakeSocket ? "socket" : "socketpair", call.refusal);
      return;
    }
  }
  const std::unique_ptr<char, void (*)(void*)> name(
      seccomp_syscall_resolve_num_arch(call.architecture, call.number), std::free);
  if (name) found_.calls.emplace(name.get(), call.refusal);
}

bool Observer::see_special_mode(const WatchedCall& call) {
  if (refused_bits_ == 0 || call.architecture != seccomp_arch_native()) return false;
  const bool is_at = call.number == SYS_fchmodat || call.number == kFchmodat2;
  const bool has_path = call.number != SYS_fchmod;
  const PathCall* known = find_path_call(call);
  if (!is_at && has_path && !(known && known->name == std::string_view("chmod"))) return false;
  const auto bits = static_cast<mode_t>(call.arguments[is_at ? 2 : 1] & refused_bits_);
  if (bits == 0) return false;
  const int folder = is_at || !has_path ? static_cast<int>(call.arguments[0]) : AT_FDCWD;
  const std::string given = has_path ? call.path_at(is_at ? 1 : 0).value_or("") : "";
  std::string path = path_from_folder(call.thread, folder, given);
  // The C library's lchmod names its descriptor in this way.
  if (constexpr std::string_view kOwn = "/proc/self/fd/"; path.starts_with(kOwn)) {
    path = read_link(concat("/proc/", call.thread, "/fd/", path.substr(kOwn.size()))).value_or("");
  }
  const Fd place = find_inside(root_of(call.thread), path);
  if (!place) return false;
  // The deputy, which gets the calls that are not refused at once, does it for a folder.
  if (call.refusal == 0 && S_ISDIR(status_of(place.get()).st_mode)) return false;
  if (has_room()) found_.special_modes[normal_path(path)] |= bits;
  return true;
}

// The kernel opens a script's interpreter, so no call names it.
void Observer::see_interpreter(pid_t thread, const std::string& program) {
  const Fd place = find_inside(root_of(thread), program);
  if (!place || !S_ISREG(status_of(place.get()).st_mode)) return;
  const Fd file(open(link_to(place).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::array<char, 256> start{};
  if (read(file.get(), start.data(), start.size() - 1) < 0) return;
  if (!std::string_view(start.data()).starts_with("#!")) return;
  const std::string_view line = trim(std::string_view(start.data()).substr(2));
  see_path(thread, AT_FDCWD, std::string(line.substr(0, line.find_first_of(" \t\n"))), Use::kRead);
}

void Observer::see_address(const WatchedCall& call) {
  union Address {
    sockaddr_un local;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  const size_t size = std::min<size_t>(static_cast<socklen_t>(call.arguments[2]), sizeof(Address));
  const auto address = value_at<Address>(call, 1, size);
  const int family = address.local.sun_family;
  const bool binds = call.number == SYS_bind;
  if (family == AF_UNIX && size > offsetof(sockaddr_un, sun_path) && has_room()) {
    std::string name(address.local.sun_path,
                     std::min(size, sizeof(sockaddr_un)) - offsetof(sockaddr_un, sun_path));
    if (name[0] == '\0') {
      std::ranges::replace(name, '\0', '@');  // as /proc/net/unix has it
      if (binds) found_.made.insert(name);
      if (!binds && !found_.made.contains(name)) found_.abstract_sockets.insert(name);
      return;
    }
    name.resize(std::strlen(name.c_str()));
    const std::string path =
        see_path(call.thread, AT_FDCWD, name, binds ? Use::kCreate : Use::kConnect);
    if (binds && !path.empty() && !found_.paths.contains(normal_path(path)) &&
        !find_inside(root_of(call.thread), path)) {
      found_.made.insert(normal_path(path));
    }
  }
  if (!own_network_ || (family != AF_INET && family != AF_INET6)) return;
  const IpAddress ip = family == AF_INET ? IpAddress::from_bytes(&address.v4.sin_addr, 4)
                                         : IpAddress::from_bytes(&address.v6.sin6_addr, 16);
  const Endpoint endpoint{ip.text(), ntohs(address.v4.sin_port)};
  if (binds) {
    found_.own_ports.insert(endpoint.port);
    return;
  }
  // Cordon's name server, the relay and the command's own servers all listen inside.
  if (endpoint.port == 0 || endpoint.host == kNameServer) return;
  if (is_udp(call)) {
    if (has_room() && !is_loopback_host(endpoint.host))
      found_.udp_addresses.insert(endpoint.text());
  } else if (has_room() && seen_.insert(endpoint.text()).second &&
             !listening_ports(concat("/proc/", call.thread)).contains(endpoint.port)) {
    found_.addresses.insert(endpoint.text());
  }
}

bool Observer::has_room() {
  if (seen_.size() > kMostAttempts) seen_.clear();
  if (folders_asked_.size() > kMostAttempts) folders_asked_.clear();
  const size_t held = found_.paths.size() + found_.made.size() + found_.addresses.size() +
                      found_.udp_addresses.size() + found_.abstract_sockets.size() +
                      found_.special_modes.size();
  found_.complete = held < kMostAttempts;
  return found_.complete;
}

std::string Observer::see_path(pid_t thread, int folder, const std::string& given, Use use,
                               bool creates) {
  if (given.empty()) return "";
  std::string asked = path_from_folder(thread, folder, given);
  if (asked.empty()) return "";
  if (asked.ends_with("/index.lock") && only_reads_git(thread)) return "";
  if (is_within(asked, "/proc") || !has_room()) return "";
  const std::string path = normal_path(asked);
  if (use == Use::kMakeFolder) folders_asked_.insert(path);
  const bool makes = creates && use >= Use::kMakeFolder;
  // What could not be made at first may be made once its folder is there.
  const bool is_retry = makes && found_.paths.contains(path);
  if (!seen_.insert(concat(static_cast<int>(use), creates, asked)).second && !is_retry) return "";

  Obstacle obstacle = obstacle_to(thread, asked, use, creates);
  if (use == Use::kAskToWrite && obstacle == Obstacle::kNone) {
    use = Use::kLook;
    obstacle = obstacle_to(thread, asked, use, creates);
  }
  if (obstacle != Obstacle::kNone) {
    note_attempt(thread, path, use, obstacle);
  } else if (is_retry && (!find_inside(root_of(thread), asked) &&
                          find_inside(root_of(thread), std::string(parent_path(path))))) {
    found_.made.insert(path);
  } else if (use == Use::kRead && found_.opened.size() < kMostOpened) {
    const Rule* rule = layout_.provider(path);
    const bool is_rebuilt = rule && is_one_of<Generate>(rule->action);
    if (is_rebuilt || (!is_system_path(path) && layout_.is_from_host(path)))
      found_.opened.insert(path);
  }
  return asked;
}

void Observer::note_attempt(pid_t thread, const std::string& path, Use use, Obstacle obstacle) {
  Attempt& most = found_.paths[path];
  if (use >= most.use) {
    most.use = use;
    most.obstacle = obstacle;
  }
  if (use <= Use::kRead) most.takes_existing = true;
  if (use != Use::kMakeFolder) return;
  const std::string above(parent_path(path));
  if (folders_asked_.contains(above)) most.takes_existing = true;
  const Fd parent = find_inside(root_of(thread), above);
  most.has_bare_parent = !parent || list_folder(".", parent.get()).empty();
}

// Whether the command finds at `path` just what the host has there.
bool Observer::is_hosts_own(const std::string& path) const {
  return layout_.is_from_host(path) && is_free_of_links(path);
}

bool Observer::is_closed_to_root(const std::string& path) const {
  const Rule* rule = layout_.provider(path);
  const auto* show = std::get_if<Show>(&rule->action);
  struct stat status {};
  return is_root_ && (show ? !show->acts_as : is_one_of<ShowPublic>(rule->action)) &&
         is_system_path(path) && stat(path.c_str(), &status) == 0 &&
         (status.st_mode & S_IROTH) == 0;
}

Obstacle Observer::obstacle_to_writing(const Fd& place, bool makes_entry) const {
  if (!is_read_only(place)) return Obstacle::kNone;
  const std::string real = read_link(link_to(place)).value_or("/");
  const Rule* rule = layout_.provider(real);
  const bool is_images = !rule || (is_one_of<Generate>(rule->action) && is_system_path(real));
  if (!has_image_ || !is_images) return Obstacle::kRule;
  return makes_entry && list_folder(".", place.get()).empty() ? Obstacle::kEmptyFolderOfImage
                                                              : Obstacle::kImage;
}

Obstacle Observer::obstacle_to(pid_t thread, const std::string& path, Use use, bool creates) const {
  const auto rule_if = [](bool is_so) { return is_so ? Obstacle::kRule : Obstacle::kNone; };
  const auto is_masked = [&](const std::string& target) {
    const Rule* rule = layout_.provider(target);
    return rule && is_one_of<Hide>(rule->action);
  };
  const std::string normal = normal_path(path);
  if (is_masked(normal)) return Obstacle::kRule;
  // A search of the project's or the system's own files is most of what a build does.
  if (use <= Use::kRead && is_hosts_own(normal)) {
    return use == Use::kRead && is_closed_to_root(normal) ? Obstacle::kOwnerOnly : Obstacle::kNone;
  }
  const Fd root = root_of(thread);
  const Fd place = find_inside(root, path, use != Use::kReplace);
  if (!place && errno != ENOENT) return Obstacle::kNone;
  // Whether the host has it, and whether its socket was granted, is for later.
  if (use == Use::kConnect) return Obstacle::kRule;
  if (use <= Use::kRead)
    return rule_if(!place || is_masked(read_link(link_to(place)).value_or("/")));
  if (place && (use == Use::kMakeFolder || use == Use::kCreate)) return Obstacle::kNone;
  if (place && use != Use::kReplace) return obstacle_to_writing(place, false);
  if (use == Use::kAskToWrite) return Obstacle::kNone;
  // What is missing on the host too would fail there in the same way.
  const auto is_only_outside = [&](const std::string& wanted) {
    const bool is_replaced = has_image_ && is_system_path(wanted);
    const bool is_whole =
        is_hosts_own(wanted) && !is_one_of<GitView>(layout_.provider(wanted)->action);
    return !is_replaced && !is_whole && access(wanted.c_str(), F_OK) == 0;
  };
  if (!place && !creates) return rule_if(is_only_outside(normal));
  const std::string folder(parent_path(normal));
  const Fd parent = find_inside(root, folder);
  if (!parent) return rule_if(is_only_outside(folder));
  if (place && !is_read_only(parent) && is_mount_point(place)) return Obstacle::kMountPoint;
  // A symlink that dangles inside may lead to a file that the host has.
  if (!place && use == Use::kChange && find_inside(root, path, false)) {
    return rule_if(is_only_outside(normal));
  }
  return obstacle_to_writing(parent, true);
}

}  // namespace cordon
