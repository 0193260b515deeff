#pragma once

#include "backend/backend.hpp"
#include "backend/container/engine.hpp"
#include "backend/container/init.hpp"
#include "backend/container/mounts.hpp"
#include "plan/limit_view.hpp"

// These functions turn a policy into the command line of `docker run`.
namespace cordon {

// Init connects to the socket of this name in the staging folder.
inline constexpr const char* kStagedSocket = "socket";

void fit_facts_to_container(const Policy& policy, const ImageSettings& image, HostFacts& facts);

// Refuses what an engine cannot enforce. `outside` is the user that the engine starts.
Plan plan_container(const Job& job, const LimitView& limits = {});
ContainerMounts plan_mounts(const Engine& engine, const Plan& plan, const std::string& staging,
                            const std::string& init = kContainerInit);
// The container's cgroup holds init too, which must not count against the command's --pids.
Limits limits_with_init(Limits limits);
Strings run_arguments(const Engine& engine, const Job& job, const Plan& plan,
                      const ContainerMounts& mounts, const std::string& name,
                      const std::string& image_id, const std::string& init = kContainerInit);

}  // namespace cordon
