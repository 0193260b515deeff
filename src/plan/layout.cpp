#include "plan/layout.hpp"

#include <utility>

#include "base/path.hpp"

namespace cordon {
namespace {

bool is_writable(const Rule& rule) {
  const auto* show = std::get_if<Show>(&rule.action);
  return show ? show->access == Access::kWrite : std::holds_alternative<CopyOnWrite>(rule.action);
}

}  // namespace

const std::string* Layout::source_of(const Rule& rule) {
  if (const auto* show = std::get_if<Show>(&rule.action)) return &show->source;
  if (const auto* view = std::get_if<ShowPublic>(&rule.action)) return &view->source;
  if (const auto* overlay = std::get_if<CopyOnWrite>(&rule.action)) return &overlay->source;
  if (const auto* git = std::get_if<GitView>(&rule.action)) return &git->source;
  return std::holds_alternative<OwnProcesses>(rule.action) ? &rule.target : nullptr;
}

void Layout::put(Rule rule) {
  if (const std::string* source = source_of(rule)) targets_by_source_.emplace(*source, rule.target);
  std::string target = rule.target;
  rules_.insert_or_assign(std::move(target), std::move(rule));
}

void Layout::pin_link(std::string_view path) {
  for (auto& place : places_of(path)) pinned_links_.insert(std::move(place));
}

const Rule* Layout::at(std::string_view target) const {
  const auto found = rules_.find(target);
  return found == rules_.end() ? nullptr : &found->second;
}

bool Layout::has_rules_beneath(std::string_view target) const {
  const std::string prefix = concat(target, "/");
  const auto next = rules_.lower_bound(prefix);
  return next != rules_.end() && next->first.starts_with(prefix);
}

const Rule* Layout::provider(std::string_view target) const {
  for (;; target = parent_path(target)) {
    const Rule* rule = at(target);
    if (rule && !std::holds_alternative<Protect>(rule->action)) return rule;
    if (target.size() <= 1) return nullptr;
  }
}

bool Layout::is_from_host(std::string_view target) const {
  const Rule* rule = provider(target);
  return rule && source_of(*rule);
}

Strings Layout::places_of(std::string_view path) const {
  Strings places;
  for (std::string_view source = path;; source = parent_path(source)) {
    const auto [first, last] = targets_by_source_.equal_range(source);
    for (auto entry = first; entry != last; ++entry) {
      std::string place = rebase_path(path, source, entry->second);
      // The index also holds rules that have since been replaced or covered.
      const Rule* rule = provider(place);
      const std::string* shown = rule ? source_of(*rule) : nullptr;
      if (shown && *shown == source && rule->target == entry->second) {
        places.push_back(std::move(place));
      }
    }
    if (source.size() <= 1) return places;
  }
}

std::map<std::string, Strings> Layout::folders_to_pin() const {
  std::map<std::string, Strings> pins;
  std::set<std::string_view> seen;
  const auto pin_from = [&](std::string_view path, const Rule& holder) {
    for (; !at(path) && seen.insert(path).second; path = parent_path(path)) {
      pins[holder.target].emplace_back(path);
    }
  };
  for (const auto& [target, rule] : rules_) {
    if (target == "/" || is_one_of<Private, Symlink>(rule.action)) continue;
    const Rule* holder = provider(parent_path(target));
    if (!holder || !is_writable(*holder)) continue;
    // A rule that shows some other host path protects nothing here, so a rename does no harm.
    const std::string* source = source_of(rule);
    if (source && *source != rebase_path(target, holder->target, *source_of(*holder))) continue;
    pin_from(parent_path(target), *holder);
  }
  for (const auto& link : pinned_links_) {
    if (const Rule* holder = provider(link); holder && is_writable(*holder))
      pin_from(link, *holder);
  }
  return pins;
}

std::vector<Rule> Layout::finish(bool nested) && {
  auto pins = folders_to_pin();
  if (nested) {
    for (const auto& entry : pins) {
      for (const auto& folder : entry.second) {
        if (!pinned_links_.contains(folder)) put({folder, Protect{false}, true});
      }
    }
    pins = folders_to_pin();  // only the symlinks are left
  }
  std::vector<Rule> rules;
  rules.reserve(rules_.size() + pins.size() + 1);
  Strings sealed, git_views;
  if (!at("/")) sealed.emplace_back("/");
  for (auto& [target, rule] : rules_) {
    // A hidden folder with grants beneath it becomes an empty folder that holds only those.
    if (std::holds_alternative<Hide>(rule.action) && has_rules_beneath(target)) {
      rule.action = Private{};
      sealed.push_back(target);
    }
    if (std::holds_alternative<GitView>(rule.action)) git_views.push_back(target);
    rules.push_back(std::move(rule));
    if (const auto pin = pins.find(target); pin != pins.end()) {
      std::sort(pin->second.rbegin(), pin->second.rend());
      rules.push_back({target, Pin{std::move(pin->second)}});
    }
  }
  for (auto& target : git_views) rules.push_back({std::move(target), Seal{/*hides=*/false}});
  for (auto& target : sealed) rules.push_back({std::move(target), Seal{}});
  return rules;
}

}  // namespace cordon
