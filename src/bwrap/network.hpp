#pragma once

#include "bwrap/failure.hpp"

// The sandbox's network namespace. The monitor can make it while the child builds the tree.
namespace cordon::bwrap {

// 0, or errno.
int raise_loopback();
Failure loopback_failure(int code);
Failure namespace_failure(int code, bool with_user_namespace);

// In the monitor. `owner` is a pidfd for a process in the sandbox's new user namespace, or -1.
void send_network(int channel, int owner);
// In the child.
void join_network(int channel);

}  // namespace cordon::bwrap
