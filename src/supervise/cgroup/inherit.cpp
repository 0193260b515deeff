#include "supervise/cgroup/inherit.hpp"

#include "base/path.hpp"

namespace cordon {
namespace {

// The kernel names all such files alike, except those of cpuset.
bool holds_a_limit(std::string_view file) {
  return file.ends_with(".max") || file.ends_with(".high") || file == "cpuset.cpus" ||
         file == "cpuset.mems";
}

// A line is "VALUE", "KEY VALUE" or "KEY NAME=VALUE...". Only cpu.max is "VALUE PERIOD".
bool is_set(std::string_view file, std::string_view text) {
  if (file == "cpu.max") return millicpus_in(text).has_value();
  for (const auto line : split(text, '\n')) {
    const auto words = split(line, ' ');
    for (size_t at = words.size() > 1 ? 1 : 0; at < words.size(); ++at) {
      const std::string_view value = words[at].substr(words[at].find('=') + 1);
      if (value != "max" && parse_unsigned(value).value_or(0) < uint64_t{1} << 62) return true;
    }
  }
  return false;
}

}  // namespace

Limit CgroupLimit::amount() const {
  return file == "cpu.max" ? millicpus_in(text) : parse_unsigned(text);
}

bool CgroupLimit::is_met_by(const std::string& other) const {
  const CgroupLimit theirs{other, file, read_trimmed(other, file)};
  const Limit most = amount(), found = theirs.amount();
  // A single CPU's number looks like an amount.
  return theirs.text == text || (!file.starts_with("cpuset.") && most && found && *found <= *most);
}

std::vector<CgroupLimit> limits_set_on(const std::string& folder) {
  std::vector<CgroupLimit> limits;
  for (const auto& file : list_folder(folder)) {
    if (!holds_a_limit(file)) continue;
    std::string text = read_trimmed(folder, file);
    if (is_set(file, text)) limits.push_back({folder, file, std::move(text)});
  }
  return limits;
}

std::vector<CgroupLimit> limits_left_behind(const OwnCgroup& own, const std::string& parent) {
  std::vector<CgroupLimit> left;
  for (const auto& folder : cgroups_upward(own.folder, own.mount)) {
    if (is_within(parent, folder)) break;
    for (auto& limit : limits_set_on(folder)) {
      const auto meets_it = [&](const std::string& other) { return limit.is_met_by(other); };
      if (std::ranges::none_of(cgroups_upward(parent, own.mount), meets_it))
        left.insert(left.begin(), std::move(limit));
    }
  }
  return left;
}

void inherit_limits(const std::vector<CgroupLimit>& limits, const std::string& folder) {
  for (const CgroupLimit& limit : limits) {
    const std::string controller = limit.file.substr(0, limit.file.find('.'));
    if (!prepare_v2_parent({controller}, std::string(parent_path(folder)))) {
      throw cannot_inherit(limit);
    }
    if (limit.is_met_by(folder)) continue;
    try {
      for (const auto line : split(limit.text, '\n')) {
        write_existing(join_path(folder, limit.file), line);
      }
    } catch (const SystemError&) {
      throw cannot_inherit(limit);
    }
  }
}

Refusal cannot_inherit(const CgroupLimit& limit) {
  return {concat("the run's cgroup would lie outside ", quote(limit.folder),
                 ", and cannot be given its ", limit.file),
          "name a cgroup beneath that one with --cgroup-parent, or start cordon as the only "
          "process of a unit that has the limit and Delegate=yes"};
}

}  // namespace cordon
