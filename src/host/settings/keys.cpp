#include "host/settings/keys.hpp"

#include "base/text.hpp"
#include "policy/tables.hpp"

namespace cordon {

KeyList::KeyList(std::string_view name) {
  for (const auto& list : tables::settings_keys()) {
    if (list.name == name) lines_ = list.text;
  }
}

// The rest of a line that starts with `prefix`, by bisection.
std::optional<std::string_view> KeyList::after(std::string_view prefix) const {
  for (std::string_view range = lines_; !range.empty();) {
    const size_t end = range.find('\n', range.size() / 2);
    const size_t start = range.rfind('\n', end - 1) + 1;
    const std::string_view line = range.substr(start, end - start);
    if (line.starts_with(prefix)) return line.substr(prefix.size());
    range = line < prefix ? range.substr(end + 1) : range.substr(0, start);
  }
  return std::nullopt;
}

std::string_view KeyList::find(const std::string& prefix, SettingsKey rest) const {
  if (rest.empty()) return "";
  for (const std::string_view part : {rest.front(), std::string_view("*")}) {
    if (part.find_first_of(". \n") != std::string_view::npos) continue;
    const std::string longer = concat(prefix, part, rest.size() == 1 ? " " : ".");
    const auto found = after(longer);
    if (!found) continue;
    const std::string_view rule = rest.size() == 1 ? *found : find(longer, rest.subspan(1));
    if (!rule.empty()) return rule;
  }
  return "";
}

}  // namespace cordon
