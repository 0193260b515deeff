#pragma once

#include <functional>

#include "bwrap/request.hpp"

namespace cordon::bwrap {

// Carries out the operations in a new root, and enters it.
// Call it in a new mount namespace. It calls `enter_network` once, as late as it can.
void build_tree(const Request& request, const std::function<void()>& enter_network);

}  // namespace cordon::bwrap
