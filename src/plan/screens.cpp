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

// The host's path of the config with credentials that this step covers, if it covers one.
std::optional<std::string> config_under(const GitFacts& git, const std::vector<Step>& steps,
                                        size_t at) {
  const auto& [target, action, optional] = steps[at];
  if (!std::holds_alternative<Text>(action) && !std::holds_alternative<Mask>(action)) return {};
  const auto is_namesake = [name = base_name(target)](const auto& config) {
    return base_name(config.first) == name;
  };
  if (std::none_of(git.cleaned.begin(), git.cleaned.end(), is_namesake)) return {};
  std::string path = target;
  // A grant may show it at another path.
  while (!git.cleaned.contains(path) && at-- > 0) {
    const auto* bind = std::get_if<Bind>(&steps[at].action);
    if (!bind || !is_within(target, steps[at].target)) continue;
    path = rebase_path(target, steps[at].target, bind->source);
    break;
  }
  const auto holds_it = [&](const HostPath& folder) { return is_within(path, folder.real); };
  if (!git.cleaned.contains(path) || std::none_of(git.folders.begin(), git.folders.end(), holds_it))
    return {};
  return path;
}

struct Configs {
  std::string host_folder;
  Strings names;
};
using ConfigsByFolder = std::map<std::string, Configs>;

Strings passed_by(const std::string& folder, const ConfigsByFolder& all,
                  const std::vector<HostMount>& mounts) {
  // Git changes these with no trace at the top, and removes none while it is in use.
  Strings passed{"objects", "refs", "reftable", "logs", "worktrees", "modules", "lfs"};
  const Configs& own = all.at(folder);
  const auto pass = [&](const std::string& path, const std::string& top) {
    if (path == top || !is_within(path, top)) return;
    std::string name = path.substr(top.size() + 1);
    const auto holds_it = [&](const std::string& other) { return is_within(name, other); };
    if (contains(own.names, name) || std::any_of(passed.begin(), passed.end(), holds_it)) return;
    passed.push_back(std::move(name));
  };
  // Overlays stack only two deep, and the workspace may be on one.
  for (const auto& other : all) pass(other.first, folder);
  // An overlay would show what a mount covers.
  for (const HostMount& mount : mounts) pass(mount.path, own.host_folder);
  return passed;
}

}  // namespace

void screen_git_configs(const GitFacts& git, const std::vector<HostMount>& mounts,
                        std::vector<Step>& steps) {
  ConfigsByFolder all;
  for (size_t at = 0; at < steps.size(); ++at) {
    if (const auto path = config_under(git, steps, at)) {
      Configs& configs = all[std::string(parent_path(steps[at].target))];
      configs.host_folder = parent_path(*path);
      configs.names.emplace_back(base_name(*path));
    }
  }
  for (const auto& entry : all) {
    const std::string& folder = entry.first;
    auto first_beneath = std::find_if(steps.begin(), steps.end(), [&](const Step& step) {
      return step.target != folder && is_within(step.target, folder);
    });
    const Action* holder = holder_of(folder, steps, first_beneath - steps.begin());
    if (holder && is_read_only_view(*holder)) {
      steps.insert(first_beneath,
                   {folder, Rebind{true, entry.second.names, passed_by(folder, all, mounts)}});
    } else if (holder && std::holds_alternative<Overlay>(*holder)) {
      // No rename on the host reaches a mount on an overlay.
      for (const auto& file : entry.second.names) {
        first_beneath = steps.insert(first_beneath, {concat(folder, "/", file, ".lock"), Text{}});
      }
    }
  }
}

}  // namespace cordon
