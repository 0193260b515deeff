#pragma once

#include "backend/backend.hpp"

namespace cordon {

// The native backend sets up namespaces, cgroups, seccomp and Landlock itself.
std::unique_ptr<Backend> make_native_backend();

// This is for a process that exits after one run. It makes the cgroup and starts init at once, so
// that the namespaces are made while the caller gathers the facts. create() then adopts them.
// Of the facts, it needs only the caller and the workspace.
std::unique_ptr<Backend> start_native_backend_early(const Job& job);

}  // namespace cordon
