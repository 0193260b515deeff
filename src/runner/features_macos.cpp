#include "backend/sandbox_exec.hpp"
#include "base/error.hpp"
#include "image/root.hpp"
#include "network/secrets.hpp"
#include "policy/values.hpp"
#include "runner/features.hpp"
#include "supervise/guard_watch.hpp"
#include "workspace/protect.hpp"

namespace cordon {

Features assemble_features(const RunRequest& request, const Policy& policy, HostFacts& facts,
                           RunOptions& options) {
  const auto refuse_if = [](bool asked, std::string_view feature) {
    if (asked) throw Refusal(concat(feature, " needs Linux"), "leave it out");
  };
  refuse_if(policy.backend != BackendKind::kSandboxExec,
            concat("--backend ", name_of(*policy.backend)));
  refuse_if(request.explain, "--explain");
  refuse_if(!request.changes.empty(), "--changes");
  protect_folders(policy.filesystem.protect, facts);
  Features features{std::make_unique<SandboxExecBackend>()};
  if (!policy.environment.secrets.empty()) {
    auto secrets = std::make_unique<SecretGuard>(policy, facts.caller);
    secrets->filter(options.stdio);
    features.companions.push_back(std::move(secrets));
  }
  return features;
}

// The runner asks for these only with the native backend.
std::unique_ptr<Companion> make_image_root(const Policy&, HostFacts&) { return nullptr; }
std::unique_ptr<Companion> make_guard_watch(const Policy&, const HostFacts&) { return nullptr; }

}  // namespace cordon
