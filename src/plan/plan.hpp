#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "plan/rules.hpp"

namespace cordon {

// How a root caller's command is kept from root's power.
enum class RootMethod {
  kNotRoot,
  // It runs under a uid that owns nothing, and id-mapped mounts give it the granted files.
  kMapped,
  // Where a file system cannot be id-mapped: it keeps the workspace owner's uid, and if that is 0,
  // mounts cover what uid 0 could read or change.
  kShielded,
};

struct FilterSpec {
  Strings allow, deny;
  bool nested = false;
  bool for_root = false;  // what it writes belongs to root, so no setuid bit or file capability

  bool is_builtin() const { return allow.empty() && deny.empty(); }
  bool operator==(const FilterSpec&) const = default;
};

// Mounts leave the host's sockets and FIFOs in reach, so Landlock enforces these.
struct SocketRules {
  bool refuse_host_paths = false;
  Strings allowed_paths;
  bool refuse_host_abstract = false;
  bool refuse_read_only_fifos = false;
};

// System calls that wait until the extensions have seen them (Extension::on_call).
struct CallWatch {
  Strings calls;         // by name; never sendmsg or close
  bool refused = false;  // also each call that the filter refuses

  bool any() const { return refused || !calls.empty(); }
  bool operator==(const CallWatch&) const = default;
};

// Everything that is done between clone and exec, as a value.
struct Plan {
  // The frame. It depends on no path but the workspace, so it is known before the rules are.
  RootMethod root = RootMethod::kNotRoot;
  Identity inside, outside;
  bool own_network = true;
  std::string hostname;  // empty: the host's
  FilterSpec filter;
  CallWatch watch;

  std::vector<Rule> rules;     // parents come before their children
  uint64_t private_bytes = 0;  // shared by the private folders and the overlays in memory
  SocketRules sockets;
  std::map<std::string, uint64_t> rlimits;
  std::vector<int> cpus;  // the command's affinity; empty: the caller's
  std::string chdir;
  std::map<std::string, std::string> environment;
  Strings missing;  // protections of the default sandbox that this plan lacks
};

// What every sandbox has of the host's devices.
inline constexpr std::array kUsualDevices{"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};

// Whether it is in /dev, /proc or /sys, whose contents the kernel provides.
bool is_kernel_path(std::string_view path);

// The address in /etc/resolv.conf where a sandbox with its own network sends look-ups.
inline constexpr const char* kNameServer = "127.0.0.53";

bool has_same_frame(const Plan& a, const Plan& b);

std::string describe(const Rule& rule);
// One line for each thing that is done, in order. Of the environment it shows only the names.
Strings describe(const Plan& plan);

}  // namespace cordon
