#include "plan/rules.hpp"

namespace cordon {

void move_rule(Rule& rule, const std::function<std::string(const std::string&)>& new_place) {
  rule.target = new_place(rule.target);
  if (auto* pin = std::get_if<Pin>(&rule.action)) {
    for (std::string& folder : pin->folders) folder = new_place(folder);
  }
}

void sort_parents_first(std::vector<Rule>& rules) {
  const auto order = [](const Rule& rule) {
    return std::pair<bool, std::string_view>(std::holds_alternative<Seal>(rule.action),
                                             rule.target);
  };
  std::stable_sort(rules.begin(), rules.end(),
                   [&](const Rule& a, const Rule& b) { return order(a) < order(b); });
}

}  // namespace cordon
