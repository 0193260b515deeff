#pragma once

#include <map>
#include <set>

#include "host/facts.hpp"
#include "plan/plan.hpp"

namespace cordon {

// A live place shows a host path in a folder that the host's programs may change at any time.
struct LivePlace {
  std::string target, host_path;
  std::string top;  // the target of the rule that shows that folder
  bool is_writable = false;
  std::optional<Identity> acts_as;
};

// A guard is a rule for a live place. It needs watching, because the kernel drops its mount when
// the host replaces or removes the path, and moves the mount when the host renames the path.
struct Guard {
  LivePlace place;
  Action action;
};

// Finds out which of a plan's rules are guards.
class GuardList {
 public:
  GuardList(const Plan& plan, const HostFacts& facts);

  const std::vector<Guard>& guards() const { return guards_; }
  const std::vector<Rule>& git_views() const { return git_views_; }
  // Lists where `host_path` shows, apart from places that have a rule of their own.
  std::vector<LivePlace> places_of(const std::string& host_path) const;
  bool is_pinned(const std::string& target) const { return pinned_.contains(target); }
  Strings rules_beneath(const std::string& target) const;

 private:
  // `source` is empty unless the rule shows a live folder of the host's.
  struct Shown {
    std::string source;
    bool is_writable = false;
    std::optional<Identity> acts_as;
  };
  std::optional<LivePlace> place_at(const std::string& target) const;

  std::map<std::string, Shown, std::less<>> shown_;  // by target
  std::multimap<std::string, std::string, std::less<>> targets_by_source_;
  std::set<std::string> pinned_;
  std::vector<Guard> guards_;
  std::vector<Rule> git_views_;
};

}  // namespace cordon
