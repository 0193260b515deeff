#pragma once

#include "base/fd.hpp"
#include "policy/policy.hpp"

namespace cordon {

// Maps one identity in the new user namespace of `process`, a folder of /proc.
void write_id_maps(int process, Identity inside, Identity outside);

// Maps `owner` to `mapped_to` in that namespace, and everyone else to themselves.
void write_lending_maps(int process, Identity owner, Identity mapped_to);

// Makes a user namespace for id-mapped mounts on which `owner`'s files belong to `mapped_to`.
Fd make_id_mapping(Identity owner, Identity mapped_to);

// Has root make and open files as `id` from now on, with or without root's powers over them.
void make_files_as(Identity id, bool keep_powers);

// For root: drops its supplementary groups. A user namespace may forbid that. It then fails only if
// one of them, other than that of `kept`, means something in this namespace.
void leave_groups(Identity kept);

void become(Identity id);

// After this no execve gives a capability back. It has to come before drop_capabilities().
void forbid_new_privileges();
void drop_capabilities();
// Drops all but CAP_KILL.
void keep_only_the_power_to_kill();

}  // namespace cordon
