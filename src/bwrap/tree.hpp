#pragma once

#include <functional>

#include "bwrap/request.hpp"

namespace cordon::bwrap {

// Turns the operations into a plan, has the mount engine carry it out, and enters the result.
// Call it in a new mount namespace. It calls `enter_network` once, as late as it can.
void build_tree(const Request& request, const std::function<void()>& enter_network);

}  // namespace cordon::bwrap
