// This file defines for macOS what features.cpp and the runner need from the system.

#include "backend/seatbelt/sandbox_exec.hpp"
#include "base/error.hpp"
#include "image/root.hpp"
#include "network/loopback_proxy.hpp"
#include "policy/values.hpp"
#include "runner/backends.hpp"
#include "runner/explain/explain.hpp"
#include "supervise/guard/guard_process.hpp"

namespace cordon {
namespace {

[[noreturn]] void needs_linux(std::string_view feature) {
  throw Refusal(concat(feature, " needs Linux"), "leave it out");
}

}  // namespace

std::unique_ptr<Backend> make_backend(const Policy& policy, HostFacts& /*facts*/) {
  const BackendKind kind = policy.backend.value_or(BackendKind::kSandboxExec);
  if (kind != BackendKind::kSandboxExec) needs_linux(concat("--backend ", name_of(kind)));
  return std::make_unique<SandboxExecBackend>();
}

std::unique_ptr<Extension> make_relay(const Policy& policy, RelayOptions options) {
  return std::make_unique<LoopbackProxy>(policy.network, std::move(options));
}

std::unique_ptr<Extension> make_explainer(const RunRequest&, const Policy&, const HostFacts&,
                                          const SecretGuard*) {
  needs_linux("--explain");
}

std::unique_ptr<Extension> make_image_root(const Policy&, HostFacts&) { needs_linux("--image"); }

std::unique_ptr<GuardProcess> make_guard_process(const Policy&, const HostFacts&, GitSanitizer&,
                                                 bool) {
  return nullptr;
}

}  // namespace cordon
