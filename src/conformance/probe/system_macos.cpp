// The lint reads this file on Linux too, where these headers do not exist.
#ifdef __APPLE__

#include <sys/sysctl.h>

#include <array>

#include "conformance/probe/probe.hpp"

namespace cordon::probe {

std::span<const Act> system_acts() { return {}; }

bool shows_canary(pid_t process) {
  std::array<int, 3> name{CTL_KERN, KERN_PROCARGS2, process};
  std::string text(size_t{64} << 10, '\0');
  size_t size = text.size();
  return sysctl(name.data(), name.size(), text.data(), &size, nullptr, 0) == 0 &&
         text.find(kCanary) != std::string::npos;
}

}  // namespace cordon::probe

#endif
