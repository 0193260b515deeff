// This file defines for macOS what features.cpp and the runner need from the system.

#include "backend/seatbelt/sandbox_exec.hpp"
#include "base/error.hpp"
#include "image/root.hpp"
#include "image/saver.hpp"
#include "network/loopback_proxy.hpp"
#include "policy/values.hpp"
#include "runner/backends.hpp"
#include "runner/explain/explain.hpp"
#include "runner/pool/request.hpp"
#include "runner/pool/worker.hpp"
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

std::unique_ptr<Extension> make_image_saver(const std::string&, const Policy&, const HostFacts&,
                                            bool) {
  needs_linux("--save-image");
}

void pin_image(Policy&, const Caller&) {}

std::unique_ptr<Extension> make_image_root(const Policy&, HostFacts&, bool) {
  needs_linux("--image");
}

void serve_sandbox_task(const Assignment&, const Task&, Owner, WorkerEnds ends) {
  const Refused refused{"a lasting sandbox needs Linux", "run each command by itself"};
  send_result(ends.channel.get(), result_of({.outcome = refused}));
}

std::unique_ptr<GuardProcess> make_guard_process(const Policy&, const HostFacts&, GitSanitizer&,
                                                 bool, bool) {
  return nullptr;
}

}  // namespace cordon
