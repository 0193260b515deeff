#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/text.hpp"

// A sandbox without namespaces consists of Landlock rules on the host's own tree.
namespace cordon {

// kReadPublic is kRead for only what every user may read.
enum class Right { kList, kRead, kWrite, kDevice, kSocket, kReadPublic };

struct PathRule {
  Right right;
  std::string path;  // free of symlinks
};

struct HostRules {
  int abi = 0;
  std::vector<PathRule> paths;
  std::set<std::string, std::less<>> holes;  // left out of the read-only paths above them
  bool network = false;
  Strings refused_calls;  // beyond those that the plan's filter refuses
  bool refuses_setgid_files = false;

  bool moves_files() const { return abi >= 2; }
  bool guards_truncation() const { return abi >= 3; }
  bool guards_signals() const { return abi >= 6; }
  bool guards_unix_sockets() const { return abi >= 9; }
};

// Landlock only adds rights, and a right on a folder covers all that is beneath it. So a folder
// with holes in it becomes one rule for each entry beside those holes.
using RuleVisitor = std::function<void(Right right, const std::string& path)>;
void for_each_rule(const HostRules& rules, const RuleVisitor& visit);

// The new ruleset allows no path until add_paths() is called.
Fd make_ruleset(const HostRules& rules);
void add_paths(const Fd& ruleset, const HostRules& rules);
// Adds a rule for what `place` refers to.
void add_rule(const Fd& ruleset, int abi, Right right, int place);
void enter_ruleset(const Fd& ruleset);

}  // namespace cordon
