#pragma once

#include <string>

#include "base/error.hpp"
#include "supervise/cgroup/folder.hpp"

// Where a run's cgroup v2 can go, and what to do if there is no such place.
namespace cordon {

// Whether `parent` is ours and has the controllers, which it then hands to its children.
bool prepare_v2_parent(const Strings& controllers, const std::string& parent);

// A prepared parent in a subtree that is delegated to the caller. Empty if there is none.
std::string delegated_parent(const Strings& controllers, const OwnCgroup& own);

bool systemd_is_running();
// Has systemd move this process to a new scope that is delegated to it, and prepares that. The
// scope goes when the process does. It gets the limits that the process leaves behind in `own`.
std::string enter_systemd_scope(const Strings& controllers, const OwnCgroup& own);

// With the commands that give the caller a cgroup on a host without systemd, or on cgroup v1.
Refusal no_cgroup_refusal(const Strings& controllers, const OwnCgroups& own);

}  // namespace cordon
