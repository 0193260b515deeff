// The lint reads this file on Linux too, where these headers do not exist.
#ifdef __APPLE__

#include <mach-o/dyld.h>

#include "verify/report/identity.hpp"

namespace cordon::verify {

std::string own_build_id() {
  const auto* program = reinterpret_cast<const mach_header_64*>(_dyld_get_image_header(0));
  const char* at = reinterpret_cast<const char*>(program + 1);
  for (uint32_t i = 0; i < program->ncmds; ++i) {
    const auto* command = reinterpret_cast<const uuid_command*>(at);
    if (command->cmd == LC_UUID) return {std::begin(command->uuid), std::end(command->uuid)};
    at += command->cmdsize;
  }
  return "";
}

}  // namespace cordon::verify

#endif
