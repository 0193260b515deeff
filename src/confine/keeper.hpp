#pragma once

#include "confine/host_rules.hpp"
#include "confine/launch.hpp"

//   supervisor ── fork ──► backstop ── fork ──► keeper ── fork ──► command
//
// The keeper stands in for a sandbox's init where there are no namespaces, with the same messages.
// Every orphan of the run becomes its child. It outlives a killed supervisor for long enough to end
// them, and it stays outside the Landlock domain, where the command cannot trace or signal it.
// The backstop ends them if the keeper is killed.
namespace cordon {

// The keeper leaves once the channel is closed. It always waits for kStart, and until then the
// caller may add to `ruleset`.
Started start_keeper(const Launch& launch, const HostRules& rules, const Fd& ruleset);

}  // namespace cordon
