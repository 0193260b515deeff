#pragma once

#include <ctime>

#include "host/facts.hpp"

// Undoes, once a run has ended, what a permissive option let its command plant on the host.
namespace cordon {

// With `--git write`: new files that would make the host's git run the command's code.
void remove_new_git_controls(const Policy& policy, const HostFacts& facts);

// Where root's filter could not see every mode: the bits of files that have changed `since`.
void clear_setuid_bits(const Policy& policy, const HostFacts& facts, time_t since);

}  // namespace cordon
