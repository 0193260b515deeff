#pragma once

#include <functional>
#include <span>

#include "base/program.hpp"
#include "policy/receipt.hpp"
#include "supervise/extension.hpp"
#include "supervise/signals.hpp"
#include "supervise/stdio/streams.hpp"

namespace cordon {

struct ChildRun {
  HostCommand command;
  const Stdio& stdio;
  const Limits& limits;
  const Signals& signals;
  std::span<Extension* const> extensions;
  // Called once the child cannot outlive this process. The child has to wait for it.
  std::function<void()> release;
};

// supervise() for a system with no namespaces and no way to adopt orphans, in POSIX alone. Runs the
// command in a session of its own under the timeout and the output limit, ends its process group
// with it, and fills in the outcome and the wall time.
void supervise_child(ChildRun run, Receipt& receipt);

}  // namespace cordon
