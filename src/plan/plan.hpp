#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "plan/rules.hpp"

namespace cordon {

// A root caller's command is kept from root's power in one of two ways.
enum class RootMethod {
  kNotRoot,
  // It runs under a uid that owns nothing, and id-mapped mounts give it the granted files.
  kMapped,
  // If a file system cannot be id-mapped, it keeps the workspace owner's uid, and if that is 0,
  // mounts cover what uid 0 could read or change.
  kShielded,
};

struct FilterSpec {
  Strings allow, deny;
  bool nested = false;
  bool for_root = false;  // what it writes belongs to root, so no setuid bit or file capability
  // Installers set owners, ids and setuid bits. Those calls then succeed without doing so.
  bool for_installers = false;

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

// These system calls wait until the extensions have seen them (Extension::on_call).
struct CallWatch {
  Strings calls;         // by name; never sendmsg or close
  bool refused = false;  // also each call that the filter refuses

  bool any() const { return refused || !calls.empty(); }
  bool operator==(const CallWatch&) const = default;
};

// A plan holds everything that is done between clone and exec.
struct Plan {
  // These first fields are the frame, which depends on no path but the workspace.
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

// Every sandbox has these devices of the host's.
inline constexpr std::array kUsualDevices{"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};

// Tells whether the path is in /dev, /proc or /sys, whose contents the kernel provides.
bool is_kernel_path(std::string_view path);

// A sandbox with its own network has this address in /etc/resolv.conf.
inline constexpr const char* kNameServer = "127.0.0.53";

bool has_same_frame(const Plan& a, const Plan& b);

std::string describe(const Rule& rule);
// Gives one line for each thing that is done, in order. Of the environment it shows only the names.
Strings describe(const Plan& plan);

}  // namespace cordon
