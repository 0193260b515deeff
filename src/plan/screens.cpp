#include "plan/screens.hpp"

#include "base/path.hpp"

namespace cordon {
namespace {

// What shows `folder` once the steps before `end` are done.
const Action* holder_of(std::string_view folder, const std::vector<Step>& steps, size_t end) {
  while (end-- > 0) {
    const auto* rebind = std::get_if<Rebind>(&steps[end].action);
    const bool only_pins =
        rebind ? !rebind->read_only : std::holds_alternative<Pin>(steps[end].action);
    if (!only_pins && is_within(folder, steps[end].target)) return &steps[end].action;
  }
  return nullptr;
}

bool is_read_only_view(const Action& action) {
  const auto* bind = std::get_if<Bind>(&action);
  return bind ? bind->access == Access::kRead : std::holds_alternative<Rebind>(action);
}

}  // namespace

void screen_git_configs(const GitFacts& git, std::vector<Step>& steps) {
  std::map<std::string, Strings> files_by_folder;
  for (const Step& step : steps) {
    const auto holds_it = [&](const HostPath& folder) {
      return is_within(step.target, folder.real);
    };
    if (std::holds_alternative<Text>(step.action) && git.cleaned.contains(step.target) &&
        std::any_of(git.folders.begin(), git.folders.end(), holds_it)) {
      files_by_folder[std::string(parent_path(step.target))].emplace_back(base_name(step.target));
    }
  }
  for (auto& entry : files_by_folder) {
    const std::string& folder = entry.first;
    auto first_beneath = std::find_if(steps.begin(), steps.end(), [&](const Step& step) {
      return step.target != folder && is_within(step.target, folder);
    });
    const Action* holder = holder_of(folder, steps, first_beneath - steps.begin());
    if (holder && is_read_only_view(*holder)) {
      // Git changes these with no trace at the top, and removes none while it is in use.
      Strings passed{"objects", "refs", "reftable", "logs", "worktrees", "modules", "lfs"};
      steps.insert(first_beneath,
                   {folder, Rebind{true, std::move(entry.second), std::move(passed)}});
    } else if (holder && std::holds_alternative<Overlay>(*holder)) {
      // No rename on the host reaches a mount on an overlay.
      for (const auto& file : entry.second) {
        first_beneath = steps.insert(first_beneath, {concat(folder, "/", file, ".lock"), Text{}});
      }
    }
  }
}

}  // namespace cordon
