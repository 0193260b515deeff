#include "plan/copy_views.hpp"

#include <set>

#include "base/path.hpp"

namespace cordon {
namespace {

// The sources of the grants that the copy stands in for. It has no sockets, FIFOs or devices.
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
    const auto* bind = std::get_if<Show>(&rule.action);
    if (!bind || rule.target == workspace || !sources.contains(bind->source)) {
      shown.push_back(std::move(rule));
    } else if (const auto* overlay = std::get_if<CopyOnWrite>(&whole)) {
      CopyOnWrite part = *overlay;
      part.base = overlay->source;
      part.source = rebase_path(bind->source, workspace, overlay->source);
      shown.push_back({rule.target, std::move(part)});
      if (bind->access != Access::kWrite) shown.push_back({rule.target, Protect{}});
    } else {
      Show part = std::get<Show>(whole);
      part.source = rebase_path(bind->source, workspace, part.source);
      part.access = bind->access == Access::kWrite ? Access::kWrite : Access::kRead;
      part.is_folder = bind->is_folder;
      shown.push_back({rule.target, std::move(part)});
    }
  }
  rules = std::move(shown);
}

}  // namespace cordon
