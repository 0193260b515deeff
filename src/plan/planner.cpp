#include "plan/planner.hpp"

#include "base/error.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

constexpr int kLandlockAbstractSockets = 6;
// The kernel lets no unprivileged namespace map uid 0, so a uid 0 could start no sandbox inside.
constexpr Identity kNestingRoot{1000, 1000};

void plan_identity(const Policy& policy, const HostFacts& facts, const KernelFacts& kernel,
                   Plan& plan) {
  const bool nested = policy.syscalls.nested.value_or(false);
  const Identity& caller = facts.caller.id;
  plan.root = kernel.root;
  const Identity usual = nested && caller.uid == 0 ? kNestingRoot : caller;
  plan.inside = policy.user.value_or(has_writable_root(policy) ? Identity{0, 0} : usual);
  plan.outside = caller;
  if (kernel.root == RootMethod::kMapped) plan.outside = {kernel.spare_id, kernel.spare_id};
  if (kernel.root != RootMethod::kShielded) return;
  if (facts.workspace && facts.workspace->owner.uid != 0) plan.outside = facts.workspace->owner;
  if (nested && plan.outside.uid == 0) {
    throw Refusal(
        "--nested for root needs id-mapped mounts, which --device, --socket or a granted file "
        "system rules out here",
        "run cordon as an ordinary user, or in a workspace that one owns");
  }
}

void plan_sockets(const Policy& policy, const HostFacts& facts, int abi, Plan& plan) {
  // Any Landlock rule on files forbids mounting, which a nested sandbox needs.
  plan.sockets.refuse_host_paths = abi >= kLandlockSocketPaths && !plan.filter.nested;
  if (plan.sockets.refuse_host_paths) {
    for (const auto& grant : facts.grants) {
      if (grant.kind == GrantKind::kSocket) plan.sockets.allowed_paths.push_back(grant.source.real);
    }
  } else {
    plan.missing.emplace_back("host_sockets_in_grants");
  }
  plan.sockets.refuse_read_only_fifos = facts.special.needs_write_rules;
  if (facts.special.may_miss_fifos) plan.missing.emplace_back("host_fifos_in_grants");
  if (policy.network.mode != NetworkMode::kHost) return;
  plan.sockets.refuse_host_abstract = abi >= kLandlockAbstractSockets;
  if (!plan.sockets.refuse_host_abstract) plan.missing.emplace_back("host_abstract_sockets");
}

std::string start_folder(const Policy& policy, const HostFacts& facts) {
  const HostPath& start = facts.start_folder;
  if (policy.chdir) return *policy.chdir;
  if (!facts.workspace && !facts.image_folder.empty()) return facts.image_folder;
  const auto shows_start = [&](const FoundGrant& grant) {
    return grant.at.empty() && is_within(start.real, grant.source.real);
  };
  if (facts.workspace && is_within(start.real, facts.workspace->real)) return start.real;
  if (std::any_of(facts.grants.begin(), facts.grants.end(), shows_start)) return start.real;
  if (facts.workspace) return facts.workspace->real;
  return start.real == "/" || is_system_path(start.real) ? start.real : facts.home.real;
}

}  // namespace

Plan plan_frame(const Policy& policy, const HostFacts& facts, const KernelFacts& kernel) {
  Plan plan;
  plan_identity(policy, facts, kernel, plan);
  plan.own_network = policy.network.mode != NetworkMode::kHost;
  if (plan.own_network) plan.hostname = "cordon";
  plan.filter = {policy.syscalls.allow, policy.syscalls.deny,
                 policy.syscalls.nested.value_or(false), facts.caller.is_root,
                 has_writable_root(policy)};
  // Every folder in a setgid workspace has that bit, and chmod and cp pass it on. Only the deputy
  // and the broker can tell a folder from a file.
  const bool sees_folders = !plan.filter.nested && (policy.backend == BackendKind::kNative ||
                                                    policy.backend == BackendKind::kLandlock);
  if (facts.caller.is_root && !sees_folders && facts.workspace &&
      (facts.workspace->mode & S_ISGID) != 0) {
    plan.filter.allow.emplace_back("@setgid");
  }
  if (!policy.filesystem.devices.empty()) plan.filter.allow.emplace_back("@device_ioctl");
  // An early init needs this before the paths are known, so it is a guess until plan_sockets().
  plan.sockets.refuse_read_only_fifos =
      !policy.filesystem.read.empty() || policy.workspace.mode == WorkspaceMode::kRead;
  return plan;
}

bool is_kernel_path(std::string_view path) {
  return is_within(path, "/dev") || is_within(path, "/proc") || is_within(path, "/sys");
}

bool has_same_frame(const Plan& a, const Plan& b) {
  const auto frame = [](const Plan& plan) {
    return std::tie(plan.root, plan.inside, plan.outside, plan.own_network, plan.hostname,
                    plan.filter, plan.watch);
  };
  return frame(a) == frame(b);
}

Plan make_plan(const Policy& policy, const HostFacts& facts, const KernelFacts& kernel) {
  Plan plan = plan_frame(policy, facts, kernel);
  plan_sockets(policy, facts, kernel.landlock_abi, plan);
  // A pin is a mount, and the command can make a mount namespace that lacks it.
  if (plan.filter.nested) plan.missing.emplace_back("pinned_paths");
  // With these calls the filter cannot stop every setuid bit, so the runner clears them afterwards.
  for (const char* call : {"@setgid", "openat2", "@files", "@io_uring", "io_uring_setup"}) {
    if (facts.caller.is_root && (plan.filter.nested || contains(plan.filter.allow, call))) {
      plan.missing.emplace_back("setuid_files");
      break;
    }
  }
  plan.rlimits = policy.limits.rlimits;
  plan.cpus = kernel.limits.cpus;
  plan.private_bytes = kernel.limits.private_bytes;
  plan.chdir = start_folder(policy, facts);
  plan.environment = plan_environment(policy, facts, plan.chdir);
  plan.rules = plan_files(policy, facts, kernel, plan);
  show_copy_in_grants(facts, plan.rules);
  move_workspace(policy, facts, plan);
  return plan;
}

void refuse_native_only(const std::string& target) {
  throw Refusal(concat("this backend cannot enforce the rule for ", quote(target)),
                "use --backend native");
}

}  // namespace cordon
