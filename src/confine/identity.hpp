#pragma once

#include "base/fd.hpp"
#include "policy/policy.hpp"

namespace cordon {

// Maps one identity in the new user namespace of `process`, a folder of /proc.
void write_id_maps(int process, Identity inside, Identity outside);

// The same for `owner` and `stand_in`, with everyone else as themselves.
void write_lending_maps(int process, Identity owner, Identity stand_in);

// A user namespace for id-mapped mounts on which `owner`'s files belong to `stand_in`.
Fd make_id_mapping(Identity owner, Identity stand_in);

// For root: files are made and opened as `id` from now on, with or without root's powers over them.
void make_files_as(Identity id, bool keep_powers);

void become(Identity id);

// After this no execve gives a capability back. Needs the ones that drop_capabilities takes.
void forbid_new_privileges();
void drop_capabilities();

}  // namespace cordon
