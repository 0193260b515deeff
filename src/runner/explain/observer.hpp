#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_set>

#include "plan/layout.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// What a call wanted of a path, from the least to the most.
enum class Use { kLook, kRead, kConnect, kMakeFolder, kChange, kCreate };

// What the command tried and did not get. Nothing here is known to exist on the host.
struct Attempts {
  std::map<std::string, Use> paths;
  std::set<std::string> made;        // paths that it went on to make for itself
  std::set<std::string> addresses;   // address:port
  std::map<std::string, int> calls;  // with the errno
  bool complete = true;
};

// Looks at calls before the kernel does, from inside the sandbox only. It changes none.
class Observer {
 public:
  void watch(Plan& plan);
  void see(const WatchedCall& call);
  const Attempts& attempts() const { return found_; }

 private:
  void see_connect(const WatchedCall& call);
  void see_path(pid_t thread, int folder, const std::string& given, Use use);
  bool is_refused(pid_t thread, const std::string& path, Use use) const;
  bool has_room();

  Layout layout_;
  bool own_network_ = true;
  std::unordered_set<std::string> seen_;
  Attempts found_;
};

// Returns the TCP ports on which something listens, in the network of a folder of /proc.
std::set<uint16_t> listening_ports(const std::string& process);

}  // namespace cordon
