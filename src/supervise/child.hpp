#pragma once

#include "base/process.hpp"
#include "policy/receipt.hpp"
#include "supervise/signals.hpp"
#include "supervise/streams.hpp"

namespace cordon {

// supervise() for a system with no namespaces and no way to adopt orphans, in POSIX alone. Runs the
// command in a session of its own under the timeout and the output limit, ends its process group
// with it, and fills in the outcome and the wall time.
void supervise_child(HostCommand command, const Stdio& stdio, const Limits& limits,
                     const Signals& signals, Receipt& receipt);

}  // namespace cordon
