#pragma once

#include "image/tar.hpp"

namespace cordon {

// Reads `source` in a thread of its own, a little ahead of whoever reads the result. That thread
// ends with the result, so `source` must never wait for long.
ByteSource read_ahead(ByteSource source);

}  // namespace cordon
