#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace cordon {

// The sandbox's file tree while it is planned: at most one step for each path.
class Layout {
 public:
  // Replaces any step at the same target.
  void put(Rule rule);
  // Removes each step that shows a host path for which `unwanted` is true.
  template <typename Predicate>
  void remove_sources(Predicate unwanted) {
    std::erase_if(steps_, [&](const auto& entry) {
      const std::string* source = source_of(entry.second);
      return source && unwanted(*source);
    });
  }

  // Keeps a symlink of the host's from being replaced, wherever it shows.
  void pin_link(std::string_view path);

  const Rule* at(std::string_view target) const;
  bool has_steps_beneath(std::string_view target) const;
  // The step that provides `target`, if it is not the root's own empty tree.
  const Rule* provider(std::string_view target) const;
  // Whether `target` is, or lies in, something of the host's.
  bool is_from_host(std::string_view target) const;
  // Every path inside at which the host's `path` shows.
  Strings places_of(std::string_view path) const;

  // Parents before children, with pins on the folders that lead to anything read-only.
  // `nested` pins in a way that holds in a mount namespace made inside.
  std::vector<Rule> finish(bool nested) &&;

 private:
  static const std::string* source_of(const Rule& rule);
  std::map<std::string, Strings> folders_to_pin() const;

  std::map<std::string, Rule, std::less<>> steps_;
  std::multimap<std::string, std::string, std::less<>> targets_by_source_;
  std::set<std::string> pinned_links_;
};

}  // namespace cordon
