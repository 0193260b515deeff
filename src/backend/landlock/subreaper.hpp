#pragma once

#include "backend/landlock/host_rules.hpp"
#include "confine/launch.hpp"

//   supervisor ── fork ──► outer subreaper ── fork ──► subreaper ── fork ──► command
//
// The subreaper stands in for a sandbox's init where there are no namespaces, with the same
// messages. Every orphan of the run becomes its child. It outlives a killed supervisor for long
// enough to end them, and it stays outside the Landlock domain, where the command cannot trace or
// signal it. The outer subreaper ends them if the subreaper is killed.
namespace cordon {

// The subreaper leaves once the channel is closed. It always waits for kStart, and until then the
// caller may add to `ruleset`.
Started start_subreaper(const Launch& launch, const HostRules& rules, const Fd& ruleset);

}  // namespace cordon
