#pragma once

#include "backend/backend.hpp"

namespace cordon {

// Namespaces, cgroups, seccomp and Landlock, set up by Cordon itself.
std::unique_ptr<Backend> make_native_backend();

// The same, for a process that exits after one run. It makes the cgroup and starts init at once, so
// that the namespaces are made while the caller gathers the facts, and create() then adopts them.
// Of the facts, it needs only the caller and the workspace.
std::unique_ptr<Backend> start_native_backend_early(const Job& job);

}  // namespace cordon
