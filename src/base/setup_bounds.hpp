#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "base/disk_reserve.hpp"

// Bounds on the work that comes before a command, such as making a copy.
namespace cordon {

struct SetupStopped : std::runtime_error {
  enum Cause { kTime, kDisk };
  explicit SetupStopped(Cause why);
  Cause cause;
};

// While one lives, check_setup_bounds() holds the work to its deadline, and keeps it out of the
// reserve of the disk that scratch folders are on.
class SetupBounds {
 public:
  explicit SetupBounds(std::optional<uint64_t> deadline = {});
  SetupBounds(const SetupBounds&) = delete;
  SetupBounds& operator=(const SetupBounds&) = delete;
  ~SetupBounds();

  std::optional<uint64_t> deadline_ms;  // by monotonic_ms()

 private:
  friend void check_setup_bounds();

  SetupBounds* const outer_;
  std::mutex guard_;
  std::optional<DiskReserve> reserve_;
};

// Throws SetupStopped. Any thread may call it.
void check_setup_bounds();
// Checks only the deadline, for work that writes nothing.
void check_setup_time();

}  // namespace cordon
