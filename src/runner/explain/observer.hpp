#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_set>

#include "plan/layout.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// What a call wanted of a path, from the least to the most.
enum class Use { kLook, kRead, kConnect, kAskToWrite, kMakeFolder, kChange, kCreate, kReplace };

// What stood in a call's way.
enum class Obstacle {
  kNone,
  kRule,  // the path is not shown, or is hidden or read-only
  kImage,
  kEmptyFolderOfImage,
  kMountPoint,
  kOwnerOnly,  // root could read it outside
};

struct Attempt {
  Use use = Use::kLook;
  Obstacle obstacle = Obstacle::kNone;
  // It looked for the path too, or is making each folder on the way, as mkdir -p does.
  bool takes_existing = false;
  bool has_bare_parent = false;  // the sandbox has nothing in the folder above
};

// What the command tried and did not get. Nothing here is known to exist on the host.
struct Attempts {
  std::map<std::string, Attempt> paths;
  std::set<std::string, std::less<>> made;  // paths that it went on to make for itself
  std::set<std::string> opened;             // the first files that it read, but for the system's
  std::set<std::string> addresses;          // address:port
  std::set<std::string> udp_addresses;
  std::set<std::string> abstract_sockets;  // @name
  std::set<uint16_t> own_ports;
  std::map<std::string, int> calls;             // with the errno
  std::map<std::string, mode_t> special_modes;  // the setuid and setgid bits that it could not set
  std::set<std::string, std::less<>> given_variables;
  bool complete = true;
};

// Looks at calls before the kernel does, from inside the sandbox only. It changes none.
class Observer {
 public:
  explicit Observer(bool has_image) : has_image_(has_image) {}

  void watch(Plan& plan);
  void see(const WatchedCall& call);
  const Attempts& attempts() const { return found_; }

 private:
  // Returns whether the call is a chmod that is refused for a setuid or setgid bit.
  bool see_special_mode(const WatchedCall& call);
  void see_refusal(const WatchedCall& call);
  void see_address(const WatchedCall& call);
  void see_interpreter(pid_t thread, const std::string& program);
  // Returns the absolute path, or nothing if the call is of no interest or was seen before.
  std::string see_path(pid_t thread, int folder, const std::string& given, Use use,
                       bool creates = true);
  void note_attempt(pid_t thread, const std::string& path, Use use, Obstacle obstacle);
  Obstacle obstacle_to(pid_t thread, const std::string& path, Use use, bool creates) const;
  Obstacle obstacle_to_writing(const Fd& place, bool makes_entry) const;
  bool is_hosts_own(const std::string& path) const;
  bool is_closed_to_root(const std::string& path) const;
  bool has_room();

  const bool has_image_;
  Layout layout_;
  bool own_network_ = true, is_root_ = false;
  mode_t refused_bits_ = 0;
  std::unordered_set<std::string> seen_, folders_asked_;
  Attempts found_;
};

// Returns the TCP ports on which something listens, in the network of a folder of /proc.
std::set<uint16_t> listening_ports(const std::string& process);

}  // namespace cordon
