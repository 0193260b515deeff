#pragma once

#include <linux/landlock.h>

#include <cstdint>

// These parts of the kernel's interface are newer than Debian 12's headers.
namespace cordon::landlock {

struct Ruleset {
  uint64_t handled_access_fs = 0;
  uint64_t handled_access_net = 0;  // ABI 4
  uint64_t scoped = 0;              // ABI 6
};

inline constexpr uint64_t kRefer = 1U << 13;                // ABI 2
inline constexpr uint64_t kTruncate = 1U << 14;             // ABI 3
inline constexpr uint64_t kDeviceIoctl = 1U << 15;          // ABI 5
inline constexpr uint64_t kResolveUnix = 1U << 16;          // ABI 9
inline constexpr uint64_t kScopeAbstractSockets = 1U << 0;  // ABI 6
inline constexpr uint64_t kScopeSignals = 1U << 1;          // ABI 6

}  // namespace cordon::landlock
