#include "fuzz.hpp"
#include "host/mounts.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto& mount : cordon::parse_mountinfo(as_text(data, size))) {
    must_hold(!mount.path.empty() && !mount.type.empty());
  }
  return 0;
}
