#include "plan/layout.hpp"

#include <utility>

#include "base/path.hpp"

namespace cordon {
namespace {

bool is_writable(const Step& step) {
  const auto* bind = std::get_if<Bind>(&step.action);
  return bind ? bind->access == Access::kWrite : std::holds_alternative<Overlay>(step.action);
}

}  // namespace

const std::string* Layout::source_of(const Step& step) {
  if (const auto* bind = std::get_if<Bind>(&step.action)) return &bind->source;
  if (const auto* view = std::get_if<PublicView>(&step.action)) return &view->source;
  if (const auto* overlay = std::get_if<Overlay>(&step.action)) return &overlay->source;
  if (const auto* git = std::get_if<GitView>(&step.action)) return &git->source;
  return std::holds_alternative<Proc>(step.action) ? &step.target : nullptr;
}

void Layout::put(Step step) {
  if (const std::string* source = source_of(step)) targets_by_source_.emplace(*source, step.target);
  std::string target = step.target;
  steps_.insert_or_assign(std::move(target), std::move(step));
}

void Layout::pin_link(std::string_view path) {
  for (auto& place : places_of(path)) pinned_links_.insert(std::move(place));
}

const Step* Layout::at(std::string_view target) const {
  const auto found = steps_.find(target);
  return found == steps_.end() ? nullptr : &found->second;
}

bool Layout::has_steps_beneath(std::string_view target) const {
  const std::string prefix = concat(target, "/");
  const auto next = steps_.lower_bound(prefix);
  return next != steps_.end() && next->first.starts_with(prefix);
}

const Step* Layout::provider(std::string_view target) const {
  for (;; target = parent_path(target)) {
    const Step* step = at(target);
    if (step && !std::holds_alternative<Rebind>(step->action)) return step;
    if (target.size() <= 1) return nullptr;
  }
}

bool Layout::is_from_host(std::string_view target) const {
  const Step* step = provider(target);
  return step && source_of(*step);
}

Strings Layout::places_of(std::string_view path) const {
  Strings places;
  for (std::string_view source = path;; source = parent_path(source)) {
    const auto [first, last] = targets_by_source_.equal_range(source);
    for (auto entry = first; entry != last; ++entry) {
      std::string place = rebase_path(path, source, entry->second);
      // The index also holds steps that have since been replaced or covered.
      const Step* step = provider(place);
      const std::string* shown = step ? source_of(*step) : nullptr;
      if (shown && *shown == source && step->target == entry->second) {
        places.push_back(std::move(place));
      }
    }
    if (source.size() <= 1) return places;
  }
}

std::map<std::string, Strings> Layout::folders_to_pin() const {
  std::map<std::string, Strings> pins;
  std::set<std::string_view> seen;
  const auto pin_from = [&](std::string_view path, const Step& holder) {
    for (; !at(path) && seen.insert(path).second; path = parent_path(path)) {
      pins[holder.target].emplace_back(path);
    }
  };
  for (const auto& [target, step] : steps_) {
    if (target == "/" || std::holds_alternative<Private>(step.action)) continue;
    const Step* holder = provider(parent_path(target));
    if (!holder || !is_writable(*holder) || !source_of(*holder)) continue;
    // A step that shows some other host path has nothing to lose to a rename.
    const std::string* source = source_of(step);
    if (source && *source != rebase_path(target, holder->target, *source_of(*holder))) continue;
    if (std::holds_alternative<Symlink>(step.action)) continue;
    pin_from(parent_path(target), *holder);
  }
  for (const auto& link : pinned_links_) {
    if (const Step* holder = provider(link); holder && is_writable(*holder))
      pin_from(link, *holder);
  }
  return pins;
}

std::vector<Step> Layout::finish(bool nested) && {
  auto pins = folders_to_pin();
  if (nested) {
    for (const auto& entry : pins) {
      for (const auto& folder : entry.second) {
        if (!pinned_links_.contains(folder)) put({folder, Rebind{false}, true});
      }
    }
    pins = folders_to_pin();  // only the symlinks are left
  }
  std::vector<Step> steps;
  steps.reserve(steps_.size() + pins.size() + 1);
  Strings sealed, git_views;
  if (!at("/")) sealed.emplace_back("/");
  for (auto& [target, step] : steps_) {
    // What is granted beneath a mask needs somewhere to be mounted.
    if (std::holds_alternative<Mask>(step.action) && has_steps_beneath(target)) {
      step.action = Private{};
      sealed.push_back(target);
    }
    if (std::holds_alternative<GitView>(step.action)) git_views.push_back(target);
    steps.push_back(std::move(step));
    if (const auto pin = pins.find(target); pin != pins.end()) {
      std::sort(pin->second.rbegin(), pin->second.rend());
      steps.push_back({target, Pin{std::move(pin->second)}});
    }
  }
  for (auto& target : git_views) steps.push_back({std::move(target), Seal{/*hides=*/false}});
  for (auto& target : sealed) steps.push_back({std::move(target), Seal{}});
  return steps;
}

}  // namespace cordon
