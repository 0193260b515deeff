#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace cordon {

inline constexpr size_t kMostPaths = 20'000;

enum class WorkspaceMode { kWrite, kRead, kCopy, kNone };
enum class GitAccess { kRead, kWrite };
enum class NetworkMode { kNone, kHost };
enum class BackendKind { kNative, kLandlock, kDocker, kPodman, kSandboxExec };

struct Grant {
  std::string path;
  std::string at;  // empty: at the same path
  bool operator==(const Grant&) const = default;
};

struct Identity {
  uint32_t uid = 0, gid = 0;
  bool operator==(const Identity&) const = default;
};

// A host that has rules takes only the HTTP requests that match one.
struct RequestRule {
  Strings methods;   // in upper case, or "*"
  std::string host;  // HOST[:PORT]
  std::string path;  // `*` matches anything
  bool operator==(const RequestRule&) const = default;
};

// The command gets a placeholder, and the relay puts the value into its requests to one host.
struct HostSecret {
  std::string host;  // HOST[:PORT]
  std::string name;  // of the variable inside
  std::string from;  // the caller's variable
  bool operator==(const HostSecret&) const = default;
};

// A limit is unset, a value, or kNoLimit: an explicit `none`, which replaces an earlier value.
using Limit = std::optional<uint64_t>;
inline constexpr uint64_t kNoLimit = UINT64_MAX;
inline bool is_limited(const Limit& limit) { return limit && *limit != kNoLimit; }

struct Limits {
  Limit memory;     // bytes
  Limit millicpus;  // 1000 is one CPU
  Limit pids;
  Limit timeout;   // milliseconds
  Limit cpu_time;  // milliseconds
  Limit output;    // bytes, stdout and stderr together
  Limit shm;       // bytes
  Limit disk;      // bytes that the run may add to what Cordon keeps for it
  std::map<std::string, uint64_t> rlimits;
  bool operator==(const Limits&) const = default;
};

// What the user wants. A plain value: an unset field means the default.
struct Policy {
  Strings extends;
  struct Workspace {
    std::optional<std::string> path;
    std::optional<WorkspaceMode> mode;
    std::optional<GitAccess> git;
    std::optional<std::string> at;  // its path inside
    bool operator==(const Workspace&) const = default;
  } workspace;
  std::optional<std::string> chdir;
  std::optional<std::string> state;
  struct Filesystem {
    std::vector<Grant> read, write;
    Strings hide, protect, tmpfs, sockets, devices;
    bool operator==(const Filesystem&) const = default;
  } filesystem;
  std::optional<Identity> user;
  struct Environment {
    Strings pass;
    std::map<std::string, std::string> set;
    std::map<std::string, std::string> secrets;  // the name inside to the name on the host
    bool operator==(const Environment&) const = default;
  } environment;
  struct Network {
    std::optional<NetworkMode> mode;
    Strings allow, allow_private, deny, publish;
    std::optional<std::string> proxy;
    std::vector<RequestRule> rules;
    std::vector<HostSecret> secrets;
    bool operator==(const Network&) const = default;
  } network;
  Limits limits;
  struct Syscalls {
    Strings allow, deny;
    std::optional<bool> nested;
    bool operator==(const Syscalls&) const = default;
  } syscalls;
  std::optional<BackendKind> backend;
  std::optional<std::string> engine_socket;
  std::optional<std::string> image;
  std::optional<bool> writable_root;

  bool operator==(const Policy&) const = default;
};

// Lists add up; a single value in `later` replaces the one in `policy`.
void merge(Policy& policy, const Policy& later);

// Refuses a policy that contradicts itself or passes a stated limit.
void validate(const Policy& policy);

// Refuses a run's policy, with its backend chosen, whose root or workspace cannot be as it asks.
void validate_root(const Policy& policy);

inline bool has_writable_root(const Policy& policy) { return policy.writable_root.value_or(false); }

// Calls `visit` on each path but the workspace's.
template <typename Visit>
void for_each_path(Policy& policy, Visit visit) {
  auto& files = policy.filesystem;
  for (auto* grants : {&files.read, &files.write}) {
    for (Grant& grant : *grants) {
      visit(grant.path);
      if (!grant.at.empty()) visit(grant.at);
    }
  }
  for (auto* paths : {&files.hide, &files.protect, &files.tmpfs, &files.sockets, &files.devices}) {
    for (std::string& path : *paths) visit(path);
  }
  if (policy.chdir) visit(*policy.chdir);
  if (policy.engine_socket) visit(*policy.engine_socket);
}

// Hides the proxy's password, for printing and for digests. A digest would let anyone test guesses.
Policy without_password(Policy policy);

// Expands "~" and makes the path absolute and normal.
std::string absolute_path(std::string_view path, std::string_view base, std::string_view home);

// Tells whether the run has allowed hosts or published ports, which Cordon's relay serves.
bool needs_relay(const Policy& policy);

}  // namespace cordon
