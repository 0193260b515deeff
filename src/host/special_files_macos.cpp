#include "host/special_files.hpp"

namespace cordon {

// They are guarded with mounts, and sandbox-exec has none.
SpecialFiles find_special_files(const Policy&, const HostFacts&, Resolver&) { return {}; }

}  // namespace cordon
