#pragma once

#include "backend/container/engine.hpp"
#include "backend/container/mounts.hpp"
#include "confine/launch.hpp"
#include "policy/receipt.hpp"
#include "supervise/cgroup/cgroup.hpp"
#include "supervise/extension.hpp"

// These checks ask the kernel, not the engine, what a container has.
namespace cordon {

// Takes init's connection. Refuses an init that is out of sight, or is not `user` on this host.
Started accept_init(int listener, const Engine& engine, Identity user);

// Finds where `paths` lead in the image of a container with no grants. Even that has mounts at
// /dev, /proc and /sys. If those are symlinks, the mounts could cover others, so the image is
// refused.
ResolvedPaths resolve_in_container(pid_t init, const Engine& engine, const Plan& plan,
                                   const ContainerMounts& mounts, const Targets& paths);

struct Examined {
  Enforced enforced;               // its namespaces, masks and shm
  std::unique_ptr<Cgroup> cgroup;  // none if no limit needs one
  // A grant holds a mount that Cordon does not see on the host. Either the engine sees the host's
  // mounts differently, or it has added one. A container with no grants tells the two apart.
  bool has_unknown_mount = false;
};
// Refuses a container that is not as planned.
Examined examine_container(pid_t init, const Engine& engine, const Plan& plan,
                           const ContainerMounts& mounts, const Limits& limits);

// Only the engine can mount in its container, so a guard that the host removes cannot be put back.
// This extension then ends the run. Returns null if the plan has no guard.
std::unique_ptr<Extension> make_guard_watch(const Plan& plan, const HostFacts& facts);

}  // namespace cordon
