#include "backend/container/container.hpp"
#include "backend/landlock/landlock.hpp"
#include "backend/native/native.hpp"
#include "backend/seatbelt/sandbox_exec.hpp"
#include "network/loopback_proxy.hpp"
#include "network/relay.hpp"
#include "runner/backends.hpp"

namespace cordon {

std::unique_ptr<Backend> make_backend(const Policy& policy, HostFacts& facts) {
  if (policy.backend != BackendKind::kNative) clean_all_reflogs(facts.git);
  if (policy.backend == BackendKind::kDocker || policy.backend == BackendKind::kPodman) {
    return make_container_backend(policy, facts);
  }
  if (policy.backend == BackendKind::kLandlock) return std::make_unique<LandlockBackend>();
  if (policy.backend == BackendKind::kSandboxExec) return std::make_unique<SandboxExecBackend>();
  return make_native_backend();
}

std::unique_ptr<Extension> make_relay(const Policy& policy, RelayOptions options) {
  if (policy.backend == BackendKind::kSandboxExec) {
    return std::make_unique<LoopbackProxy>(policy.network, std::move(options));
  }
  return std::make_unique<Relay>(policy, std::move(options));
}

}  // namespace cordon
