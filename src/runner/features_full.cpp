#include "backend/container.hpp"
#include "backend/landlock.hpp"
#include "backend/native.hpp"
#include "backend/sandbox_exec.hpp"
#include "base/error.hpp"
#include "network/relay.hpp"
#include "network/secrets.hpp"
#include "policy/values.hpp"
#include "runner/explain.hpp"
#include "runner/features.hpp"

namespace cordon {
namespace {

void refuse_if(bool asked, std::string_view feature) {
  if (asked) throw Refusal(concat("this build cannot enforce ", feature), "leave it out");
}

std::unique_ptr<Backend> make_backend(const Policy& policy, HostFacts& facts) {
  if (policy.backend == BackendKind::kDocker || policy.backend == BackendKind::kPodman) {
    return make_container_backend(policy, facts);
  }
  if (policy.backend == BackendKind::kLandlock) return std::make_unique<LandlockBackend>();
  if (policy.backend == BackendKind::kSandboxExec) return std::make_unique<SandboxExecBackend>();
  return std::make_unique<NativeBackend>();
}

void add_relay_and_secrets(const RunRequest& request, const Policy& policy, const HostFacts& facts,
                           RunOptions& options, Features& features) {
  Relay::Options relay{.announce = request.announce};
  std::unique_ptr<SecretGuard> secrets;
  if (!policy.environment.secrets.empty()) {
    secrets = std::make_unique<SecretGuard>(policy, facts.caller);
    secrets->filter(options.stdio);
    relay.scrub = [guard = secrets.get()](auto text) { return guard->scrub_names(text); };
  }
  if (needs_relay(policy)) {
    features.companions.push_back(std::make_unique<Relay>(policy.network, std::move(relay)));
  }
  if (request.explain) {
    features.companions.push_back(make_explainer(request, policy, facts, secrets.get()));
  }
  // Last, so that it sees what the others put in the receipt.
  if (secrets) features.companions.push_back(std::move(secrets));
}

}  // namespace

Features assemble_features(const RunRequest& request, const Policy& policy, HostFacts& facts,
                           RunOptions& options) {
  Features features{make_backend(policy, facts)};

  refuse_if(policy.workspace.mode == WorkspaceMode::kCopy, "--workspace-mode copy");
  refuse_if(!policy.filesystem.protect.empty(), "--protect");

  add_relay_and_secrets(request, policy, facts, options, features);

  return features;
}

}  // namespace cordon
