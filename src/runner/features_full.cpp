#include "backend/landlock.hpp"
#include "backend/native.hpp"
#include "base/error.hpp"
#include "policy/values.hpp"
#include "runner/features.hpp"

namespace cordon {
namespace {

void refuse_if(bool asked, std::string_view feature) {
  if (asked) throw Refusal(concat("this build cannot enforce ", feature), "leave it out");
}

std::unique_ptr<Backend> make_backend(const Policy& policy) {
  if (policy.backend == BackendKind::kLandlock) return std::make_unique<LandlockBackend>();
  refuse_if(policy.backend != BackendKind::kNative, concat("--backend ", name_of(*policy.backend)));
  return std::make_unique<NativeBackend>();
}

}  // namespace

Features assemble_features(const RunRequest& /*request*/, const Policy& policy,
                           HostFacts& /*facts*/, RunOptions& /*options*/) {
  Features features{make_backend(policy)};

  refuse_if(policy.image.has_value(), "--image");

  refuse_if(policy.workspace.mode == WorkspaceMode::kCopy, "--workspace-mode copy");
  refuse_if(!policy.filesystem.protect.empty(), "--protect");

  refuse_if(needs_relay(policy), "--allow, --allow-private or --publish");
  refuse_if(!policy.environment.secrets.empty(), "--secret");

  return features;
}

}  // namespace cordon
