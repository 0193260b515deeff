#pragma once

#include <string>

namespace cordon::verify {

// The bytes by which the linker named this program's code. Empty if it did not.
std::string own_build_id();

}  // namespace cordon::verify
