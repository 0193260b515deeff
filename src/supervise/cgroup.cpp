#include "supervise/cgroup.hpp"

#include <sys/stat.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "supervise/cgroup_folder.hpp"

namespace cordon {
namespace {

// A cgroup with processes in it cannot hand controllers down, so a delegated subtree keeps the
// caller in a leaf, and runs go beside that leaf.
Strings v2_parents(const OwnCgroups& own) {
  const auto found = own.find("");
  if (found == own.end()) return {};
  if (geteuid() == 0) return {found->second};
  return {found->second, std::string(parent_path(found->second))};
}

std::unique_ptr<Cgroup> place_cgroup(const Limits& limits, const std::string& parent) {
  if (!parent.empty()) {
    if (prepare_v2_parent(limits, parent)) return make_cgroup_v2(limits, parent);
    throw Refusal(concat(quote(parent), " cannot hold this run's cgroup"),
                  "give --cgroup-parent a cgroup v2 folder of yours that has no processes and "
                  "has the cpu, memory and pids controllers");
  }
  const OwnCgroups own = own_cgroups();
  const Strings controllers = v1_controllers(limits);
  if (std::all_of(controllers.begin(), controllers.end(), [&](const auto& controller) {
        return own.contains(controller) && access(own.at(controller).c_str(), W_OK) == 0;
      })) {
    return make_cgroup_v1(limits, own);
  }
  for (const auto& folder : v2_parents(own)) {
    if (prepare_v2_parent(limits, folder)) return make_cgroup_v2(limits, folder);
  }
  throw Refusal("limits need a cgroup, and none has been delegated to you",
                "start cordon in a delegated cgroup, or name one with --cgroup-parent");
}

// The kernel rounds memory down to whole pages.
bool matches(const Limits& asked, const Limits& applied) {
  const auto same = [](const Limit& wanted, const Limit& got, uint64_t slack) {
    return !is_limited(wanted) || (got && *got <= *wanted && *wanted - *got <= slack);
  };
  return same(asked.memory, applied.memory, getpagesize() - 1) &&
         same(asked.millicpus, applied.millicpus, 0) && same(asked.pids, applied.pids, 0);
}

}  // namespace

bool needs_cgroup(const Limits& limits) { return !v1_controllers(limits).empty(); }

std::unique_ptr<Cgroup> make_cgroup(const Limits& limits, const std::string& parent) try {
  auto cgroup = place_cgroup(limits, parent);
  if (!matches(limits, cgroup->applied())) {
    throw Refusal("the kernel did not take the limits as they were given", "ask for smaller ones");
  }
  return cgroup;
} catch (const SystemError& error) {
  throw Refusal(concat("the limits cannot be applied: ", error.what()),
                "ask for no more than your own cgroup has, or name another with --cgroup-parent");
}

void sweep_cgroups(const std::string& parent) {
  if (!parent.empty()) return sweep_abandoned(parent, remove_cgroup);
  const OwnCgroups own = own_cgroups();
  const Strings unified = v2_parents(own);
  std::set<std::string> parents(unified.begin(), unified.end());
  for (const char* controller : {"memory", "cpu", "pids", "cpuacct"}) {
    if (own.contains(controller)) parents.insert(own.at(controller));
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
