#pragma once

#include <cstdint>
#include <span>

#include "plan/seccomp/filter.hpp"

namespace cordon {

enum class Ioctls {
  kListed,   // those that are known to act only on their own descriptor
  kDevices,  // also those of every type that no file system uses
  kAny,
};

// The program judges the requests of ioctl in these ABIs, and allows every other call. No set
// includes the two requests that type into a terminal.
FilterProgram compile_ioctl_filter(Ioctls allowed, std::span<const uint32_t> architectures);

}  // namespace cordon
