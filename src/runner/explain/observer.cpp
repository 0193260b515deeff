#include "runner/explain/observer.hpp"

#include <linux/openat2.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>

#include <cstring>
#include <memory>

#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/hosts.hpp"

namespace cordon {
namespace {

constexpr size_t kMostAttempts = 100'000;

struct PathCall {
  const char* name;
  unsigned path;    // the argument
  bool has_folder;  // in the argument before it
  Use use;
  bool has_open_flags = false;  // in the argument after it
};

constexpr std::array<PathCall, 32> kPathCalls{{
    {"open", 0, false, Use::kRead, true},   {"openat", 1, true, Use::kRead, true},
    {"openat2", 1, true, Use::kRead, true}, {"creat", 0, false, Use::kCreate},
    {"execve", 0, false, Use::kRead},       {"execveat", 1, true, Use::kRead},
    {"chdir", 0, false, Use::kRead},        {"stat", 0, false, Use::kLook},
    {"lstat", 0, false, Use::kLook},        {"newfstatat", 1, true, Use::kLook},
    {"statx", 1, true, Use::kLook},         {"access", 0, false, Use::kLook},
    {"faccessat", 1, true, Use::kLook},     {"faccessat2", 1, true, Use::kLook},
    {"readlink", 0, false, Use::kLook},     {"readlinkat", 1, true, Use::kLook},
    {"mkdir", 0, false, Use::kMakeFolder},  {"mkdirat", 1, true, Use::kMakeFolder},
    {"rename", 1, false, Use::kCreate},     {"renameat", 3, true, Use::kCreate},
    {"renameat2", 3, true, Use::kCreate},   {"link", 1, false, Use::kCreate},
    {"linkat", 3, true, Use::kCreate},      {"symlink", 1, false, Use::kCreate},
    {"symlinkat", 2, true, Use::kCreate},   {"unlink", 0, false, Use::kCreate},
    {"unlinkat", 1, true, Use::kCreate},    {"rmdir", 0, false, Use::kCreate},
    {"chmod", 0, false, Use::kChange},      {"fchmodat", 1, true, Use::kChange},
    {"truncate", 0, false, Use::kChange},   {"utimensat", 1, true, Use::kChange},
}};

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

Use use_of(const PathCall& known, const WatchedCall& call) {
  if (!known.has_open_flags) return known.use;
  const uint64_t flags = call.number == SYS_openat2 ? value_at<uint64_t>(call, known.path + 1)
                                                    : call.arguments.at(known.path + 1);
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return Use::kCreate;
  if ((flags & O_ACCMODE) != O_RDONLY) return Use::kChange;
  return (flags & O_PATH) != 0 ? Use::kLook : Use::kRead;
}

Fd find_inside(const Fd& root, const std::string& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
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
  plan.watch.calls.emplace_back("connect");
  for (const PathCall& call : kPathCalls) plan.watch.calls.emplace_back(call.name);
  own_network_ = plan.own_network;
  layout_ = {};
  for (const Rule& rule : plan.rules) {
    // These two say nothing of what is at their target.
    if (!is_one_of<Pin, Seal>(rule.action)) layout_.put(rule);
  }
}

void Observer::see(const WatchedCall& call) {
  if (call.refusal != 0) {
    const std::unique_ptr<char, void (*)(void*)> name(
        seccomp_syscall_resolve_num_arch(call.architecture, call.number), std::free);
    if (name) found_.calls.emplace(name.get(), call.refusal);
  } else if (const PathCall* known = find_path_call(call)) {
    const int folder =
        known->has_folder ? static_cast<int>(call.arguments.at(known->path - 1)) : AT_FDCWD;
    see_path(call.thread, folder, call.path_at(known->path).value_or(""), use_of(*known, call));
  } else if (call.is("connect")) {
    see_connect(call);
  }
}

void Observer::see_connect(const WatchedCall& call) {
  union Address {
    sockaddr_un local;
    sockaddr_in v4;
    sockaddr_in6 v6;
  };
  const auto address = value_at<Address>(call, 1, std::min(call.arguments[2], sizeof(Address)));
  const int family = address.local.sun_family;
  if (family == AF_UNIX) {
    const char* path = address.local.sun_path;
    return see_path(call.thread, AT_FDCWD, {path, strnlen(path, sizeof address.local.sun_path)},
                    Use::kConnect);
  }
  if (!own_network_ || (family != AF_INET && family != AF_INET6)) return;
  const IpAddress ip = family == AF_INET ? IpAddress::from_bytes(&address.v4.sin_addr, 4)
                                         : IpAddress::from_bytes(&address.v6.sin6_addr, 16);
  const Endpoint endpoint{ip.text(), ntohs(address.v4.sin_port)};
  // Cordon's name server, the relay and the command's own servers all listen inside.
  if (endpoint.port == 0 || endpoint.host == kNameServer) return;
  if (has_room() && seen_.insert(endpoint.text()).second &&
      !listening_ports(concat("/proc/", call.thread)).contains(endpoint.port)) {
    found_.addresses.insert(endpoint.text());
  }
}

bool Observer::has_room() {
  if (seen_.size() > kMostAttempts) seen_.clear();
  const size_t held = found_.paths.size() + found_.addresses.size();
  found_.complete = held < kMostAttempts;
  return found_.complete;
}

void Observer::see_path(pid_t thread, int folder, const std::string& given, Use use) {
  if (given.empty()) return;
  std::string start = "/";
  if (!given.starts_with('/')) {
    const std::string link = folder == AT_FDCWD ? "cwd" : concat("fd/", folder);
    start = read_link(concat("/proc/", thread, "/", link)).value_or("");
    if (!start.starts_with('/')) return;
  }
  const std::string asked = join_path(start, given);
  if (asked.ends_with("/index.lock") && only_reads_git(thread)) return;
  if (is_within(asked, "/proc") || !has_room() ||
      !seen_.insert(concat(static_cast<int>(use), asked)).second) {
    return;
  }
  const std::string path = normal_path(asked);
  if (is_refused(thread, asked, use)) {
    Use& most = found_.paths[path];
    most = std::max(most, use);
  } else if (use >= Use::kMakeFolder && found_.paths.contains(path)) {
    found_.made.insert(path);
  }
}

bool Observer::is_refused(pid_t thread, const std::string& path, Use use) const {
  const std::string normal = normal_path(path);
  const Rule* rule = layout_.provider(normal);
  if (rule && std::holds_alternative<Hide>(rule->action)) return true;
  // A search of the project's or the system's own files is most of what a build does.
  if (use <= Use::kRead && layout_.is_from_host(normal) && is_free_of_links(normal)) return false;
  const Fd root(open(concat("/proc/", thread, "/root").c_str(), O_PATH | O_CLOEXEC));
  if (!root) return false;
  const Fd place = find_inside(root, path);
  if (!place && errno != ENOENT) return false;
  // Whether the host has it, and whether its socket was granted, is for later.
  if (use == Use::kConnect) return true;
  if (use <= Use::kRead) return !place;
  if (place && use == Use::kMakeFolder) return false;
  if (place && use == Use::kChange) return is_read_only(place);
  const Fd parent = find_inside(root, std::string(parent_path(normal)));
  return !parent || is_read_only(parent);
}

}  // namespace cordon
