#include "backend/container/plan.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "plan/planner.hpp"
#include "supervise/cgroup/folder.hpp"
#include "supervise/cgroup/outer_limits.hpp"

namespace cordon {
namespace {

// Minimal images call this user "nonroot". No distribution gives it to a person.
constexpr Identity kUserForRoot{65532, 65532};

Identity user_for_root(const HostFacts& facts) {
  const bool is_anothers = facts.workspace && facts.workspace->owner.uid != 0;
  return is_anothers ? facts.workspace->owner : kUserForRoot;
}

void add_limits(const Limits& limits, bool mounts_shm, Strings& arguments) {
  if (is_limited(limits.memory)) {
    arguments.push_back(concat("--memory=", *limits.memory));
    arguments.push_back(concat("--memory-swap=", *limits.memory));
  }
  if (is_limited(limits.millicpus)) {
    arguments.push_back(concat("--cpu-period=", kCpuPeriodUs));
    arguments.push_back(concat("--cpu-quota=", cpu_quota_us(*limits.millicpus)));
  }
  // The engines have limits of their own for these two, which a native sandbox does not.
  arguments.push_back(is_limited(limits.pids) ? concat("--pids-limit=", *limits.pids)
                                              : "--pids-limit=-1");
  const uint64_t shm =
      is_limited(limits.shm) ? *limits.shm : read_outer_limits().private_bytes(limits);
  arguments.push_back(mounts_shm ? concat("--tmpfs=/dev/shm:rw,mode=1777,notmpcopyup,size=", shm)
                                 : concat("--shm-size=", shm));
}

}  // namespace

void fit_facts_to_container(const Policy& policy, const ImageSettings& image, HostFacts& facts) {
  // The image's own account files cannot be read from outside it.
  use_image(facts, image, "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
            "root:x:0:\nnogroup:x:65534:\n");
  if (facts.caller.id.uid == 0) facts.caller.name = "nonroot";
  // No symlink can be added to the image, so a grant that was named through one is mounted twice.
  Resolver resolver;
  const std::string workspace = facts.workspace ? facts.workspace->real : "";
  const auto mount_as_named = [&](GrantKind kind, const Grant& grant) {
    const HostPath& source = resolver.resolve(grant.path);
    if (!grant.at.empty() || source.links.empty()) return;
    const std::string& link = source.links.front().path;
    const auto shows_link = [&](const FoundGrant& other) {
      return is_within(link, other.source.real);
    };
    if (is_within(link, workspace) || is_within(link, facts.home.real) || is_within(link, "/tmp") ||
        is_within(link, "/var/tmp") || is_within(link, "/run") ||
        std::any_of(facts.grants.begin(), facts.grants.end(), shows_link)) {
      return;
    }
    facts.grants.push_back({kind, source, grant.path});
  };
  for (const Grant& grant : policy.filesystem.read) mount_as_named(GrantKind::kRead, grant);
  for (const Grant& grant : policy.filesystem.write) mount_as_named(GrantKind::kWrite, grant);
  facts.home.links.clear();
}

Plan plan_container(const Job& job, const LimitView& limits) {
  const auto refuse_if = [](bool asked, const char* cause) {
    if (asked)
      throw Refusal(cause, "leave that out, or use --backend native, which runs images too");
  };
  Policy policy = job.policy;
  refuse_if(policy.syscalls.nested.value_or(false), "an engine's covered /proc rules out --nested");
  refuse_if(is_limited(policy.limits.disk),
            "a container's files cannot be counted, as --disk needs");
  refuse_if(policy.user && policy.user->uid == 0,
            "a container's user is never root, as --user asks");
  const bool is_root = job.facts.caller.id.uid == 0;
  if (is_root && !policy.user) policy.user = user_for_root(job.facts);
  Plan plan = make_plan(policy, job.facts,
                        {.landlock_abi = landlock_abi(),
                         .root = is_root ? RootMethod::kMapped : RootMethod::kNotRoot,
                         .limits = limits});
  if (is_root) {
    plan.outside = plan.inside;
    plan.missing.emplace_back("callers_identity");
  }
  plan.missing.emplace_back("temporary_files_in_memory");
  for (Extension* extension : job.options.extensions) extension->amend(plan);
  refuse_if(plan.watch.any(), "a container's system calls cannot be watched, as --explain needs");
  return plan;
}

Limits limits_with_init(Limits limits) {
  if (is_limited(limits.pids)) limits.pids = *limits.pids + 1;
  return limits;
}

ContainerMounts plan_mounts(const Engine& engine, const Plan& plan, const std::string& staging,
                            const std::string& init) {
  ContainerMounts mounts(plan, staging);
  if (engine.is_podman()) mounts.reserve(kSecretsFolder);
  mounts.add_file(libexec_program("cordon-helper"), init);
  mounts.add_file(join_path(staging, kStagedSocket), kContainerSocket);
  return mounts;
}

Strings run_arguments(const Engine& engine, const Job& job, const Plan& plan,
                      const ContainerMounts& mounts, const std::string& name,
                      const std::string& image_id, const std::string& init) {
  Strings arguments{"run", "--name=" + name, "--detach", "--pull=never", "--read-only",
                    "--cap-drop=ALL", "--security-opt=no-new-privileges",
                    // Init loads the policy's own filter, which a profile could only approximate.
                    "--security-opt=seccomp=unconfined", "--security-opt=label=disable",
                    concat("--user=", plan.outside.uid, ":", plan.outside.gid), "--ipc=private",
                    "--cgroupns=private", "--no-healthcheck", "--init=false", "--log-driver=none",
                    "--workdir=/", "--entrypoint=" + init};
  const auto add = [&](const Strings& more) {
    arguments.insert(arguments.end(), more.begin(), more.end());
  };
  if (plan.own_network) {
    add({"--network=none", "--hostname=" + plan.hostname,
         "--sysctl=net.ipv4.ip_unprivileged_port_start=0"});
  } else {
    add({"--network=host"});
  }
  if (engine.is_podman())
    add({"--read-only-tmpfs=false", "--passwd=false", "--systemd=false", "--http-proxy=false"});
  add({engine.is_rootless() ? "--userns=keep-id" : "--userns=host"});
  if (!job.options.cgroup_parent.empty()) {
    const std::string& parent = job.options.cgroup_parent;
    add({"--cgroup-parent=" + (is_within(parent, "/sys/fs/cgroup")
                                   ? rebase_path(parent, "/sys/fs/cgroup", "/")
                                   : parent)});
  }
  // From version 4.7 on, Podman makes its own /dev/shm read-only along with the image.
  const bool mounts_shm = engine.is_podman() && !mounts.has_mount_at("/dev/shm");
  add_limits(limits_with_init(job.policy.limits), mounts_shm, arguments);
  add(mounts.arguments());
  add({image_id, "container-init"});
  return arguments;
}

}  // namespace cordon
