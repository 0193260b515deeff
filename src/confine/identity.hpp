#pragma once

#include "base/fd.hpp"
#include "policy/policy.hpp"

namespace cordon {

// Maps one identity in the new user namespace of `process`, a folder of /proc.
void write_id_maps(int process, Identity inside, Identity outside);

// The same for `owner` and `mapped_to`, with everyone else as themselves.
void write_lending_maps(int process, Identity owner, Identity mapped_to);

// A user namespace for id-mapped mounts on which `owner`'s files belong to `mapped_to`.
Fd make_id_mapping(Identity owner, Identity mapped_to);

// For root: files are made and opened as `id` from now on, with or without root's powers over them.
void make_files_as(Identity id, bool keep_powers);

void become(Identity id);

// After this no execve gives a capability back. Needs the ones that drop_capabilities takes.
void forbid_new_privileges();
void drop_capabilities();

}  // namespace cordon
