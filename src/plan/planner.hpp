#pragma once

#include "host/facts.hpp"
#include "host/kernel.hpp"
#include "plan/limit_view.hpp"
#include "plan/plan.hpp"

// These are pure functions of a resolved policy and facts about the host.
namespace cordon {

struct KernelFacts {
  int landlock_abi = 0;
  RootMethod root = RootMethod::kNotRoot;
  uint32_t spare_id = 0;  // for kMapped: a uid and gid that own nothing
  RootExposure exposure;  // for kShielded
  LimitView limits;
  bool has_git_views = false;  // the backend can keep a GitView up to date
};

Plan make_plan(const Policy& policy, const HostFacts& facts, const KernelFacts& kernel);

// Returns where a path of the host's is inside, given --workspace-at. Only the workspace moves.
std::string place_inside(const Policy& policy, const HostFacts& facts, const std::string& path);

// Another backend calls this when it meets a rule that only the native one can enforce.
[[noreturn]] void refuse_native_only(const std::string& target);

// Gives the last lines of describe(plan), which say what is done to the command's own process.
Strings describe_lockdown(const Plan& plan);

// make_plan() is built from the following functions.
Plan plan_frame(const Policy& policy, const HostFacts& facts, const KernelFacts& kernel);
std::vector<Rule> plan_files(const Policy& policy, const HostFacts& facts,
                             const KernelFacts& kernel, const Plan& plan);
std::map<std::string, std::string> plan_environment(const Policy& policy, const HostFacts& facts,
                                                    const std::string& chdir);
// Where the workspace is a copy, makes each grant of a part of it show that part of the copy.
void show_copy_in_grants(const HostFacts& facts, std::vector<Rule>& rules);
// Carries out --workspace-at on a plan that is otherwise complete.
void move_workspace(const Policy& policy, const HostFacts& facts, Plan& plan);

}  // namespace cordon
