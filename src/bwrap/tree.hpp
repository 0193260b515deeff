#pragma once

#include "bwrap/request.hpp"

namespace cordon::bwrap {

// Turns the operations into a plan, has the mount engine carry it out, and enters the result.
// Call it in a new mount namespace.
void build_tree(const Request& request);

}  // namespace cordon::bwrap
