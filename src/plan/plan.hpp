#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/text.hpp"
#include "host/git/contents.hpp"
#include "plan/literal.hpp"
#include "policy/policy.hpp"

namespace cordon {

// Sources are host paths and targets are paths inside. Both are free of symlinks, and the engine
// follows none, so one that is swapped in after planning fails the run.

enum class Access { kRead, kWrite, kDevice };

// A host file or folder, with the mounts beneath it.
struct Bind {
  std::string source;
  Access access = Access::kRead;
  bool is_folder = true;
  std::optional<Identity> acts_as;  // id-mapped: this owner's files are the command's
  bool with_devices = false;
};
// A host folder, read-only, showing only what anyone may read.
struct PublicView {
  std::string source;
};
// A host folder that takes writes and stays as it is.
struct Overlay {
  std::string source;
  std::optional<Identity> acts_as;
  // A folder above `source` on the same file system. Overlays are slow to make, so those with one
  // base are parts of one; the rest of it is mounted nowhere.
  std::string base;
  std::string layers;     // as in Substitutes
  bool required = false;  // otherwise it is read-only where no overlay fits
};
// An empty, writable folder in memory.
struct Private {
  mode_t mode = 0755;
  std::optional<uint64_t> size;
};
struct Proc {
  bool hide_keys = false;  // /proc/keys names every key of the uid
};
struct DevPts {};
struct Symlink {
  std::string to;
};
// A read-only file with this content.
struct Text {
  std::string content;
  mode_t mode =
      0;  // if set, it is an ordinary file in a private folder instead, unless there is one
};
// An empty, read-only file or folder over the target.
struct Mask {};
// The target again, as a mount of its own.
struct Rebind {
  bool read_only = true;
};
// A folder in memory that has only these entries of the host's git folder `source`. The host's
// folder is not shown, so nothing that git writes there later is either. A Seal ends it.
struct GitView {
  std::string source;
  std::optional<Identity> acts_as;
  std::vector<GitEntry> entries;
};
// Folders of the target's mount that cannot be renamed or removed. Deepest first.
struct Pin {
  Strings folders;
};
// Makes the target's mount read-only.
struct Seal {
  bool hides = true;  // it ends a mask that has grants beneath it
};

using Action = std::variant<Bind, PublicView, Overlay, Private, Proc, DevPts, Symlink, Text, Mask,
                            Rebind, GitView, Pin, Seal, Literal>;

struct Step {
  std::string target;
  Action action;
  bool optional = false;  // skipped if it is gone or out of reach by the time it is carried out
};

// How a root caller's command is kept from root's power.
enum class RootMethod {
  kNotRoot,
  // It runs under a uid that owns nothing, and id-mapped mounts lend it the granted files.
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

// Landlock's part in the native sandbox: sockets and FIFOs that mounts leave in reach.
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
  // The frame, which no path but the workspace bears on.
  RootMethod root = RootMethod::kNotRoot;
  Identity inside, outside;
  bool own_network = true;
  std::string hostname;  // empty: the host's
  FilterSpec filter;
  CallWatch watch;

  std::vector<Step> steps;
  std::vector<Placement> placements;  // one for each step of a literal plan; otherwise none
  bool follows_host_mounts = false;   // what the host mounts later shows inside too
  uint64_t private_bytes = 0;         // shared by the private folders and the overlays in memory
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

// The address in /etc/resolv.conf where a sandbox with its own network sends look-ups.
inline constexpr const char* kNameServer = "127.0.0.53";

bool has_same_frame(const Plan& a, const Plan& b);

std::string describe(const Step& step);
// One line for each thing that is done, in order. Of the environment it shows only the names.
Strings describe(const Plan& plan);

}  // namespace cordon
