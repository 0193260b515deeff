#include "backend/native.hpp"
#include "runner/features.hpp"

namespace cordon {

Features assemble_features(const RunRequest& request, const Policy& policy, HostFacts& /*facts*/,
                           RunOptions& /*options*/) {
  if (!is_plain(request, policy)) throw NeedsHelper{policy};
  return {std::make_unique<NativeBackend>()};
}

}  // namespace cordon
