#include <set>

#include "base/path.hpp"
#include "plan/planner.hpp"

namespace cordon {
namespace {

// Lists the granted paths that the copy has too. A copy has no sockets, FIFOs or devices.
std::set<std::string_view> copied_sources(const HostFacts& facts, const std::string& workspace) {
  std::set<std::string_view> sources;
  for (const auto& [kind, source, at] : facts.grants) {
    if (is_within(source.real, workspace) && (source.is_file() || source.is_folder())) {
      sources.insert(source.real);
    }
  }
  for (const auto& path : facts.substitutes.not_copied) sources.erase(path);
  return sources;
}

}  // namespace

void show_copy_in_grants(const HostFacts& facts, std::vector<Rule>& rules) {
  if (!facts.workspace || !facts.substitutes.folders.contains(facts.workspace->real)) return;
  const std::string& workspace = facts.workspace->real;
  const auto sources = copied_sources(facts, workspace);
  const Action whole = std::ranges::find(rules, workspace, &Rule::target)->action;
  std::vector<Rule> shown;
  for (Rule& rule : rules) {
    const auto* show = std::get_if<Show>(&rule.action);
    if (!show || rule.target == workspace || !sources.contains(show->source)) {
      shown.push_back(std::move(rule));
    } else if (const auto* overlay = std::get_if<CopyOnWrite>(&whole)) {
      CopyOnWrite part = *overlay;
      part.base = overlay->source;
      part.source = rebase_path(show->source, workspace, overlay->source);
      shown.push_back({rule.target, std::move(part)});
      if (show->access != Access::kWrite) shown.push_back({rule.target, Protect{}});
    } else {
      Show part = std::get<Show>(whole);
      part.source = rebase_path(show->source, workspace, part.source);
      part.access = show->access == Access::kWrite ? Access::kWrite : Access::kRead;
      part.is_folder = show->is_folder;
      shown.push_back({rule.target, std::move(part)});
    }
  }
  rules = std::move(shown);
}

}  // namespace cordon
