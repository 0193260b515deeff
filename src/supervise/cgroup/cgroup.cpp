#include "supervise/cgroup/cgroup.hpp"

#include <set>

#include "base/path.hpp"
#include "supervise/cgroup/folder.hpp"

namespace cordon {
namespace {

// The kernel rounds memory down to whole pages.
bool matches(const Limits& asked, const Limits& applied) {
  const auto same = [](const Limit& wanted, const Limit& got, uint64_t slack) {
    return !is_limited(wanted) || (got && *got <= *wanted && *wanted - *got <= slack);
  };
  return same(asked.memory, applied.memory, getpagesize() - 1) &&
         same(asked.millicpus, applied.millicpus, 0) && same(asked.pids, applied.pids, 0);
}

std::unique_ptr<Cgroup> checked(const Limits& limits,
                                const std::function<std::unique_ptr<Cgroup>()>& make) try {
  auto cgroup = make();
  if (!matches(limits, cgroup->applied())) {
    throw Refusal("the kernel did not take the limits as they were given", "ask for smaller ones");
  }
  return cgroup;
} catch (const SystemError& error) {
  throw Refusal(concat("the limits cannot be applied: ", error.what()),
                "ask for no more than your own cgroup has, or name another with --cgroup-parent");
}

}  // namespace

bool needs_cgroup(const Limits& limits) { return !v1_controllers(limits).empty(); }

std::unique_ptr<Cgroup> make_cgroup(const Limits& limits, const std::string& parent, bool nested) {
  return checked(limits, [&] { return place_cgroup(limits, parent, nested); });
}

std::unique_ptr<Cgroup> make_cgroup_beneath(const Cgroup& outer, const Limits& limits,
                                            bool nested) {
  return checked(limits, [&] { return place_cgroup_beneath(outer.places(), limits, nested); });
}

std::unique_ptr<Cgroup> adopt_cgroup(const Limits& limits, const OwnCgroups& places) {
  const auto unified = places.find("");
  return unified == places.end() ? adopt_cgroup_v1(limits, places)
                                 : adopt_cgroup_v2(limits, unified->second.folder);
}

std::unique_ptr<Cgroup> adopt_cgroup(const Limits& limits, pid_t process) {
  const OwnCgroups theirs = own_cgroups(concat(process));
  const OwnCgroups ours = own_cgroups();
  const auto is_its_own = [&](const std::string& controller) {
    const auto found = theirs.find(controller), own = ours.find(controller);
    return found != theirs.end() &&
           (own == ours.end() || !is_within(own->second.folder, found->second.folder));
  };
  const Strings controllers = v1_controllers(limits);
  std::unique_ptr<Cgroup> cgroup;
  if (std::ranges::all_of(controllers, is_its_own)) {
    cgroup = adopt_cgroup_v1(limits, theirs);
  } else if (is_its_own("")) {
    cgroup = adopt_cgroup_v2(limits, theirs.at("").folder);
  }
  if (cgroup && matches(limits, cgroup->applied())) return cgroup;
  throw Refusal("the engine did not apply the limits",
                "give a rootless engine a delegated cgroup v2 with the cpu, memory and pids "
                "controllers, or use --backend native");
}

void sweep_cgroups(const std::string& parent) {
  if (!parent.empty()) return sweep_abandoned(parent, remove_cgroup);
  const OwnCgroups own = own_cgroups();
  std::set<std::string> parents;
  if (const auto unified = own.find(""); unified != own.end()) {
    const auto& [folder, mount] = unified->second;
    parents = {folder, folder == mount ? folder : std::string(parent_path(folder))};
  }
  for (const char* controller : kV1Controllers) {
    if (own.contains(controller)) parents.insert(own.at(controller).folder);
  }
  for (const auto& folder : parents) {
    // A folder's link count tells whether it has any folders, without listing its many files.
    struct stat status {};
    if (stat(folder.c_str(), &status) == 0 && status.st_nlink > 2) {
      sweep_abandoned(folder, remove_cgroup);
    }
  }
}

}  // namespace cordon
