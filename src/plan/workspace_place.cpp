#include "base/error.hpp"
#include "base/path.hpp"
#include "plan/planner.hpp"

namespace cordon {
namespace {

// The user may put something beneath the workspace's new place, as beneath any other.
bool is_placed_by_user(const std::string& target, const std::string& at, const HostFacts& facts) {
  const auto holds_it = [&](const std::string& place) {
    return place != at && is_within(place, at) && is_within(target, place);
  };
  return std::ranges::any_of(facts.grants, holds_it, &FoundGrant::at) ||
         std::ranges::any_of(facts.tmpfs, holds_it, &HostPath::real);
}

void move_variables(const Policy& policy, const HostFacts& facts, Plan& plan) {
  for (auto& [name, value] : plan.environment) {
    if (policy.environment.secrets.contains(name)) continue;
    std::string moved;
    for (size_t start = 0; start <= value.size();) {
      const size_t end = std::min(value.find(':', start), value.size());
      moved += concat(start == 0 ? "" : ":",
                      place_inside(policy, facts, value.substr(start, end - start)));
      start = end + 1;
    }
    value = std::move(moved);
  }
}

}  // namespace

std::string place_inside(const Policy& policy, const HostFacts& facts, const std::string& path) {
  const auto& at = policy.workspace.at;
  if (!at || !facts.workspace || !path.starts_with('/') ||
      !is_within(path, facts.workspace->real)) {
    return path;
  }
  return rebase_path(path, facts.workspace->real, *at);
}

// The rules were planned at the host's paths, so every mask and pin moves with the workspace.
void move_workspace(const Policy& policy, const HostFacts& facts, Plan& plan) {
  const auto& wanted = policy.workspace.at;
  if (!wanted || !facts.workspace || *wanted == facts.workspace->real) return;
  const std::string &from = facts.workspace->real, &at = *wanted;
  // Where a grant shows the workspace at its own path too, it needs the same rules there.
  const bool stays = std::ranges::any_of(plan.rules, [&](const Rule& rule) {
    return rule.target != from && is_within(from, rule.target) &&
           is_one_of<Show, ShowPublic, CopyOnWrite>(rule.action);
  });
  std::vector<Rule> moved, others;
  for (Rule& rule : plan.rules) {
    const bool moves = is_within(rule.target, from);
    if (moves) {
      move_rule(moved.emplace_back(rule),
                [&](const std::string& path) { return place_inside(policy, facts, path); });
    }
    if (moves && !stays) continue;
    if (from == "/" || is_kernel_path(at) || (stays && is_within(at, from)) ||
        (is_within(rule.target, at) && !is_placed_by_user(rule.target, at, facts))) {
      throw Refusal(
          concat("the workspace cannot be at ", quote(at), ", since the sandbox has ",
                 is_within(rule.target, at) ? quote(rule.target) : "other files", " there"),
          "give --workspace-at another path, such as /workspace");
    }
    others.push_back(std::move(rule));
  }
  plan.rules = std::move(moved);
  std::ranges::move(others, std::back_inserter(plan.rules));
  sort_parents_first(plan.rules);
  const bool starts_inside = is_within(facts.start_folder.real, from);
  plan.chdir = place_inside(policy, facts, starts_inside ? facts.start_folder.real : plan.chdir);
  move_variables(policy, facts, plan);
  if (!policy.environment.set.contains("PWD")) plan.environment["PWD"] = plan.chdir;
}

}  // namespace cordon
