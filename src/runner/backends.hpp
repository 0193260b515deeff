#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace cordon {

// The backend that a resolved policy names, if this system has it. It may add to `facts`.
std::unique_ptr<Backend> make_backend(const Policy& policy, HostFacts& facts);

}  // namespace cordon
