#pragma once

#include "base/fd.hpp"
#include "base/process.hpp"

namespace cordon {

// While this lasts, no process of a lasting sandbox's commands runs. A child holds them as a
// debugger would, so their parents see no stop, and they go on even if this process is killed.
class Pause {
 public:
  explicit Pause(pid_t init);
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

 private:
  Fd channel_;
  Process holder_;
};

}  // namespace cordon
