#pragma once

#include <map>
#include <set>

#include "plan/plan.hpp"

namespace cordon {

// Holds the sandbox's file tree while it is planned, with at most one rule for each path.
class Layout {
 public:
  // Replaces any rule at the same target.
  void put(Rule rule);
  // Removes each rule that shows a host path for which `unwanted` is true.
  template <typename Predicate>
  void remove_sources(Predicate unwanted) {
    std::erase_if(rules_, [&](const auto& entry) {
      const std::string* source = source_of(entry.second);
      return source && unwanted(*source);
    });
  }

  // Keeps a symlink of the host's from being replaced, wherever it shows.
  void pin_link(std::string_view path);

  const Rule* at(std::string_view target) const;
  bool has_rules_beneath(std::string_view target) const;
  // Returns the rule that decides what shows at `target`, or null if only the empty root does.
  const Rule* provider(std::string_view target) const;
  // Tells whether `target` is, or lies in, something of the host's.
  bool is_from_host(std::string_view target) const;
  // Lists every path inside at which the host's `path` shows.
  Strings places_of(std::string_view path) const;

  // Gives the rules, parents first. It adds pins, so that no folder above a protected path can be
  // renamed. With `nested` they are of a kind that a sandbox inside this one inherits.
  std::vector<Rule> finish(bool nested) &&;

 private:
  static const std::string* source_of(const Rule& rule);
  std::map<std::string, Strings> folders_to_pin() const;

  std::map<std::string, Rule, std::less<>> rules_;
  std::multimap<std::string, std::string, std::less<>> targets_by_source_;
  std::set<std::string> pinned_links_;
};

}  // namespace cordon
