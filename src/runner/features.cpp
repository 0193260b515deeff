#include "runner/features.hpp"

#include "base/error.hpp"
#include "base/scratch.hpp"
#include "image/saver.hpp"
#include "policy/request_rules.hpp"
#include "policy/values.hpp"
#include "runner/backends.hpp"
#include "runner/explain/explain.hpp"
#include "runner/npm_retries.hpp"
#include "secrets/secrets.hpp"
#include "workspace/changes/changes_folder.hpp"
#include "workspace/commits/private_git.hpp"
#include "workspace/copy/workspace_copy.hpp"
#include "workspace/protect.hpp"

namespace cordon {
namespace {

void add_copy(const RunRequest& request, const Policy& policy, HostFacts& facts, bool only_plan,
              Features& features) {
  if (policy.workspace.mode != WorkspaceMode::kCopy || !facts.workspace) {
    if (request.changes.empty()) return;
    throw Refusal("--changes needs a copy of a workspace",
                  "start in a project, and leave out any other --workspace-mode");
  }
  const HostPath& workspace = *facts.workspace;
  auto& substitutes = facts.substitutes.folders;
  if (substitutes.contains(workspace.real)) return;
  const bool may_layer = policy.backend == BackendKind::kNative;
  if (only_plan) {
    const std::string copy = Resolver().resolve(scratch_root(), "COPY").real;
    substitutes[workspace.real] = {may_layer ? workspace.real : copy, workspace.owner, may_layer};
    fit_grants_to_copy(facts);
    return;
  }
  for (auto& extension : copy_for_run(facts, may_layer, request.changes)) {
    features.extensions.push_back(std::move(extension));
  }
}

void add_relay_and_secrets(RunRequest& request, const Policy& policy, const HostFacts& facts,
                           Features& features) {
  // In `verify`, a host may be allowed for setup alone.
  if (!request.shared_files) require_allowed_hosts(policy.network);
  RelayOptions relay{.announce = request.announce, .facts = &facts};
  std::unique_ptr<SecretGuard> secrets;
  if (!policy.environment.secrets.empty()) {
    secrets = std::make_unique<SecretGuard>(policy, facts.caller);
    secrets->filter(request.options.stdio);
    relay.scrub = [guard = secrets.get()](auto text) { return guard->scrub_names(text); };
  }
  if (needs_relay(policy)) {
    features.extensions.push_back(make_relay(policy, std::move(relay)));
    if (auto npm = shorten_npm_retries(policy, facts))
      features.extensions.push_back(std::move(npm));
  }
  if (request.explain) {
    features.extensions.push_back(make_explainer(request, policy, facts, secrets.get()));
  }
  if (secrets) features.extensions.push_back(std::move(secrets));
}

std::vector<std::unique_ptr<Extension>> add_shared_files(const SharedFiles& shared, Policy& policy,
                                                         HostFacts& facts) {
  policy.environment.set.insert(shared.variables.begin(), shared.variables.end());
  facts.substitutes = shared.substitutes;
  facts.grants.insert(facts.grants.end(), shared.grants.begin(), shared.grants.end());
  auto& links = facts.toolchains.links;
  links.insert(links.end(), shared.links.begin(), shared.links.end());
  return shared.copy->lend(facts);
}

}  // namespace

void exec_helper_if_needed(const RunRequest&, const Policy&) {}

std::unique_ptr<Backend> start_backend_early(const Job&) { return nullptr; }

void add_own_features(RunRequest& request, Preparation::Purpose purpose, Prepared& prepared,
                      Features& features) {
  Policy& policy = prepared.policy;
  HostFacts& facts = prepared.facts;
  const bool only_plan = purpose == Preparation::kQuestion;
  if (request.shared_files)
    features.extensions = add_shared_files(*request.shared_files, policy, facts);
  features.backend = make_backend(policy, facts);
  protect_folders(policy.filesystem.protect, facts);
  add_copy(request, policy, facts, only_plan, features);
  if (auto git = use_private_git(policy, facts, !request.changes.empty(), only_plan)) {
    features.extensions.push_back(std::move(git));
  }
  add_relay_and_secrets(request, policy, facts, features);
  if (request.save_image && !only_plan) {
    features.extensions.push_back(
        make_image_saver(*request.save_image, policy, facts, request.announce));
  }
}

}  // namespace cordon
