#include "plan/guards.hpp"

#include "base/path.hpp"

namespace cordon {
namespace {

// Lists the folders that the host may change during a run, so not Cordon's own or an image's.
std::set<std::string_view> live_sources(const HostFacts& facts) {
  std::set<std::string_view> sources{facts.home.real};
  if (facts.workspace) sources.insert(facts.workspace->real);
  for (const FoundGrant& grant : facts.grants) sources.insert(grant.source.real);
  for (const auto* paths : {&facts.system, &facts.toolchains.read, &facts.git.folders}) {
    for (const HostPath& path : *paths) sources.insert(path.real);
  }
  return sources;
}

// These generated files need no guard: they hide nothing, and hosts often replace resolv.conf.
bool describes_sandbox(const std::string& target, const HostFacts& facts) {
  return target == facts.passwd.real || target == facts.group.real || target == facts.hosts.real ||
         target == facts.resolv_conf.real || facts.ssh_includes.contains(target);
}

bool changes_nothing(const Action& action, const LivePlace& place) {
  const auto* show = std::get_if<Show>(&action);
  return show && show->source == place.host_path && show->access != Access::kDevice &&
         (show->access == Access::kWrite) == place.is_writable;
}

}  // namespace

GuardList::GuardList(const Plan& plan, const HostFacts& facts) {
  const auto live = live_sources(facts);
  for (const Rule& rule : plan.rules) {
    const auto& [target, action, optional] = rule;
    if (const auto* pin = std::get_if<Pin>(&action)) {
      pinned_.insert(pin->folders.begin(), pin->folders.end());
      continue;
    }
    if (is_one_of<Seal, Symlink>(action)) continue;
    const auto place = place_at(target);
    if (place && !is_kernel_path(place->host_path) && !changes_nothing(action, *place) &&
        !(is_one_of<Generate>(action) && describes_sandbox(target, facts))) {
      guards_.push_back({*place, action});
    }
    if (std::holds_alternative<Protect>(action)) continue;
    Shown& shown = shown_[target] = {};
    const auto* show = std::get_if<Show>(&action);
    if (show && show->is_folder && live.contains(show->source)) {
      shown = {show->source, show->access == Access::kWrite, show->acts_as};
    } else if (const auto* view = std::get_if<GitView>(&action)) {
      shown = {view->source, false, view->acts_as};
      git_views_.push_back(rule);
    }
    if (!shown.source.empty()) targets_by_source_.emplace(shown.source, target);
  }
}

std::optional<LivePlace> GuardList::place_at(const std::string& target) const {
  for (std::string_view above = target; above.size() > 1;) {
    const auto found = shown_.find(above = parent_path(above));
    if (found == shown_.end()) continue;
    const auto& [source, is_writable, acts_as] = found->second;
    if (source.empty()) break;
    return LivePlace{target, rebase_path(target, above, source), found->first, is_writable,
                     acts_as};
  }
  return std::nullopt;
}

std::vector<LivePlace> GuardList::places_of(const std::string& host_path) const {
  std::vector<LivePlace> places;
  for (std::string_view source = host_path; source.size() > 1;) {
    const auto [first, last] = targets_by_source_.equal_range(source = parent_path(source));
    for (auto entry = first; entry != last; ++entry) {
      const std::string target = rebase_path(host_path, source, entry->second);
      auto place = shown_.contains(target) ? std::nullopt : place_at(target);
      if (place && place->top == entry->second) places.push_back(std::move(*place));
    }
  }
  return places;
}

Strings GuardList::rules_beneath(const std::string& target) const {
  Strings targets;
  const std::string prefix = target + "/";
  for (auto entry = shown_.lower_bound(prefix);
       entry != shown_.end() && entry->first.starts_with(prefix); ++entry) {
    targets.push_back(entry->first);
  }
  return targets;
}

}  // namespace cordon
