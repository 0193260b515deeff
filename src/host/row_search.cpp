#include "host/row_search.hpp"

#include "base/path.hpp"

namespace cordon {
namespace {

// Asking for this many names costs about as much as listing their folder.
constexpr size_t kMostAsked = 16;

bool are_few(std::string_view lines) {
  constexpr size_t kFew = 4;
  for (size_t count = 0; count < kFew && !lines.empty(); ++count)
    lines.remove_prefix(lines.find('\n') + 1);
  return lines.empty();
}

// The first line's name after a prefix of this size, as its path spells it.
std::string_view next_name(std::string_view lines, size_t prefix_size) {
  const std::string_view rest = lines.substr(lines.find('\t') + 1 + prefix_size);
  return rest.substr(0, rest.find('/'));
}

// Divides lines by their next name, unless there are too many names.
std::optional<std::vector<std::string_view>> few_groups(std::string_view lines,
                                                        size_t prefix_size) {
  std::vector<std::string_view> groups;
  while (!lines.empty()) {
    if (groups.size() == kMostAsked) return std::nullopt;
    const std::string_view key = lines.substr(0, lines.find('/', prefix_size) + 1);
    lines.remove_prefix(groups.emplace_back(tables::lines_starting(lines, key)).size());
  }
  return groups;
}

}  // namespace

RowSearch& RowSearch::add_beneath(std::string_view base, const std::string& folder) {
  search(tables::lines_starting(index_, lowercase(base) + "/"), base.size() + 1, folder);
  return *this;
}

RowSearch& RowSearch::add_for(const Caller& caller) {
  add_beneath("", "/").add_beneath("~", caller.home);
  const std::string_view variables = tables::lines_starting(index_, "$");
  if (variables.empty()) return *this;
  for (const auto& [name, fallback] : kXdgFolders) {
    const std::string base = concat("$", name);
    add_beneath(base, caller.expand(base));
  }
  for (const auto entry : caller.environment) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if (std::ranges::none_of(kXdgFolders, [&](auto& folder) { return folder.first == name; }))
      found_.push_back(tables::lines_starting(variables, concat("$", lowercase(name), "/")));
  }
  return *this;
}

void RowSearch::search(std::string_view lines, size_t prefix_size, const std::string& folder) {
  if (are_few(lines)) return found_.push_back(lines);
  const HostPath& at = resolver_.resolve(folder);
  if ((!at.exists() && at.error != ENOENT) || (wants_absent_ && wants_absent_(at)))
    return found_.push_back(lines);
  if (!at.exists()) return;
  const std::string_view prefix = lines.substr(0, prefix_size);
  // The rows about the folder itself sort first.
  lines.remove_prefix(
      found_.emplace_back(tables::lines_starting(lines, concat(prefix, "\t"))).size());
  auto groups = few_groups(lines, prefix_size);
  if (!groups) {
    const Strings* names = resolver_.list(folder);
    if (!names) return found_.push_back(lines);
    groups.emplace();
    for (const auto& name : *names)
      groups->push_back(tables::lines_starting(lines, concat(prefix, name, "/")));
  }
  for (const auto group : *groups) {
    if (group.empty()) continue;
    const std::string_view name = next_name(group, prefix_size);
    if (!resolver_.is_unlisted(join_path(at.real, name)))
      search(group, prefix_size + name.size() + 1, join_path(folder, name));
  }
}

}  // namespace cordon
