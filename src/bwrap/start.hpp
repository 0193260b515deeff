#pragma once

#include <csignal>

#include "bwrap/request.hpp"
#include "confine/launch.hpp"

namespace cordon::bwrap {

// Starts the child, and tells the caller's descriptors about it. If --unshare-user-try succeeds,
// the request gains that namespace.
Started start_child(Request& request, const CgroupEntry& cgroup, const sigset_t& callers_mask);

// The names of the namespaces that the child gets, as a receipt has them.
Strings namespace_names(const Request& request);

}  // namespace cordon::bwrap
