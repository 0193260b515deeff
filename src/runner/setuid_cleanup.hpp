#pragma once

#include <ctime>

#include "host/facts.hpp"

namespace cordon {

// Where the filter cannot keep root's command from making setuid files, this clears the bits of
// those that have changed since the run started, in all that it could write.
void clear_setuid_bits(const Policy& policy, const HostFacts& facts, time_t since);

}  // namespace cordon
