#pragma once

#include <string>

#include "host/caller.hpp"

namespace cordon {

// Whether this caller can lay an overlay on `source` that writes to `scratch`, a folder of its own,
// and in which folders can be renamed. Only trying tells.
bool overlay_works(const std::string& source, const std::string& scratch, const Caller& caller);

// The extended attribute in which this caller's overlays keep `mark`, such as "opaque".
std::string overlay_attribute(const char* mark, bool for_root);

}  // namespace cordon
