#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/text.hpp"

// A sandbox without namespaces: Landlock rules on the host's own tree.
namespace cordon {

enum class Right { kList, kRead, kWrite, kDevice, kSocket };

struct PathRule {
  Right right;
  std::string path;  // free of symlinks
};

struct HostRules {
  int abi = 0;
  std::vector<PathRule> paths;
  bool network = false;
  Strings refused_calls;  // beyond those that the plan's filter refuses

  bool moves_files() const { return abi >= 2; }
  bool guards_truncation() const { return abi >= 3; }
  bool guards_signals() const { return abi >= 6; }
  bool guards_unix_sockets() const { return abi >= 9; }
};

// One that allows no path yet.
Fd make_ruleset(const HostRules& rules);
void add_paths(const Fd& ruleset, const HostRules& rules);
// Adds a rule for what `place` refers to.
void add_rule(const Fd& ruleset, int abi, Right right, int place);
void enter_ruleset(const Fd& ruleset);

}  // namespace cordon
