#include "runner/sandbox.hpp"

#include "base/error.hpp"
#include "base/setup_bounds.hpp"
#include "host/git/commit_recovery.hpp"
#include "host/shared_libraries.hpp"
#include "image/root.hpp"
#include "policy/values.hpp"
#include "runner/altered_files.hpp"
#include "runner/git_hints.hpp"
#include "runner/setuid_cleanup.hpp"
#include "secrets/secrets.hpp"

namespace cordon {
namespace {

void make_state_folder(HostFacts& facts) {
  if (!facts.state || facts.state->exists()) return;
  make_folders(facts.state->real);
  facts.state = Resolver().resolve(facts.state->real);
}

Receipt scrubbed(Receipt receipt, const Policy& policy) {
  if (!policy.environment.secrets.empty()) SecretGuard(policy, current_caller()).scrub(receipt);
  return receipt;
}

// A refusal may come before the secrets are known, or allowed. To mark one that is not allowed
// would confirm a guess at its value, so the command is left out instead.
Receipt scrubbed_refusal(Receipt receipt, const RunRequest& request) {
  Policy policy{.environment = {.secrets = request.policy.environment.secrets}};
  auto& secrets = policy.environment.secrets;
  try {
    if (!secrets.empty()) {
      const Ceilings ceilings(request.ceilings);
      std::erase_if(secrets, [&](const auto& one) { return !ceilings.allow_secret(one.second); });
    }
  } catch (const Refusal&) {
    secrets.clear();
  }
  if (!request.policy.extends.empty() || secrets != request.policy.environment.secrets) {
    receipt.command.clear();
  }
  return scrubbed(std::move(receipt), policy);
}

}  // namespace

Sandbox::Sandbox(RunRequest request, Prepared prepared, std::unique_ptr<Backend> backend)
    : request_(std::move(request)),
      prepared_(std::move(prepared)),
      receipt_{request_.command},
      features_{std::move(backend)} {
  unless_failed([&] { create(); });
}

void Sandbox::unless_failed(const std::function<void()>& work) try {
  if (state_ == State::kWorking) work();
} catch (const std::exception& error) {
  receipt_.outcome = outcome_of(error);
  const bool nothing_ran = !sanitizer_ || (!is_started_ && dynamic_cast<const Refusal*>(&error));
  state_ = nothing_ran ? State::kRefused : State::kBroken;
  backend_sandbox_.reset();
}

void Sandbox::create() {
  auto& [policy, notice, facts, began_ms, deadline_ms] = prepared_;
  RunOptions& options = request_.options;
  if (options.is_built_ahead) began_ms = deadline_ms = std::nullopt;
  options.began_ms = began_ms;
  {
    const SetupBounds bounds(deadline_ms);
    // The command should see the commits of a run that was killed, so the facts are gathered anew.
    if (facts.workspace && recover_commits(facts.git, facts.workspace->real)) {
      facts = prepare(request_).facts;
    }
    add_features(request_, Preparation::kRun, prepared_, features_);
  }
  receipt_.policy = policy;
  receipt_.backend["name"] = name_of(policy.backend.value());
  if (!request_.receipt_file.empty()) {
    receipt_file_.emplace(request_.receipt_file, policy)
        .keep_from_command(scrubbed(receipt_, request_.policy), facts);
  }
  if (request_.announce && !notice.empty()) say(notice);
  make_state_folder(facts);
  rustc_wrapper_ = decide_rustc_wrapper(request_, policy, facts);
  if (rustc_wrapper_) policy.environment.set["RUSTC_WRAPPER"] = rustc_wrapper_->program;
  guard_ = make_guard_process(policy, facts, sanitizer_.emplace(policy, facts),
                              options.is_built_ahead, options.entries >= 0);
  if (guard_) options.extensions.push_back(guard_.get());
  // By default this constructs a NativeSandbox, in backend/native/native.cpp.
  backend_sandbox_ = features_.backend->create({policy, facts, options}, receipt_);
}

void add_features(RunRequest& request, Preparation::Purpose purpose, Prepared& prepared,
                  Features& features) {
  add_own_features(request, purpose, prepared, features);
  if (prepared.policy.image && prepared.policy.backend == BackendKind::kNative) {
    features.extensions.push_back(
        make_image_root(prepared.policy, prepared.facts, purpose == Preparation::kQuestion));
  }
  if (request.announce && prepared.facts.git.is_in_use)
    features.extensions.push_back(make_git_hints(prepared.policy, prepared.facts));
  for (const auto& one : features.extensions) request.options.extensions.push_back(one.get());
}

bool Sandbox::is_ready_for(const Strings& command) {
  bool is_ready = false;
  unless_failed([&] { is_ready = backend_sandbox_->is_ready(); });
  return is_ready && (!rustc_wrapper_ || holds_for(*rustc_wrapper_, command));
}

Sandbox& Sandbox::start(const Strings& command) {
  receipt_.command = request_.command = command;
  started_at_ = std::time(nullptr);
  unless_failed([&] { backend_sandbox_->start(request_.command); });
  is_started_ = true;
  return *this;
}

SandboxInside Sandbox::inside() const {
  SandboxInside inside = backend_sandbox_->inside().value();
  if (rustc_wrapper_) inside.enforced.methods["rustc_wrapper"] = rustc_wrapper_->decision;
  return inside;
}

Receipt Sandbox::wait() {
  unless_failed([&] {
    backend_sandbox_->wait();
    idle_init_ = backend_sandbox_->take_idle_init();
  });
  backend_sandbox_.reset();
  try {
    if (state_ != State::kRefused) clean_up_after_command();
  } catch (const std::exception& error) {
    receipt_.outcome = outcome_of(error);
  }
  // Whoever sees the receipt should find no file or helper process left over.
  guard_.reset();
  sanitizer_.reset();
  features_.extensions.clear();
  features_.backend.reset();
  if (state_ == State::kRefused && !receipt_file_) return refuse_run(request_, receipt_.outcome);
  Receipt receipt = scrubbed(std::move(receipt_), request_.policy);
  if (receipt_file_) receipt_file_->write(receipt);
  return receipt;
}

void Sandbox::clean_up_after_command() {
  const Policy& policy = prepared_.policy;
  const HostFacts& facts = prepared_.facts;
  end_guard();
  const bool is_broken = state_ == State::kBroken;
  if (is_broken ? facts.caller.is_root : contains(receipt_.enforced.missing, "setuid_files")) {
    clear_setuid_bits(policy, facts, started_at_);
  }
  if (is_broken) return;
  if (rustc_wrapper_) receipt_.enforced.methods["rustc_wrapper"] = rustc_wrapper_->decision;
  name_what_was_missing(receipt_);
  for (Extension* extension : request_.options.extensions) extension->finish(receipt_);
}

void Sandbox::name_what_was_missing(const Receipt& receipt) const {
  const Policy& policy = prepared_.policy;
  const HostFacts& facts = prepared_.facts;
  if (request_.announce && !request_.explain && std::holds_alternative<Exited>(receipt.outcome) &&
      exit_status(receipt.outcome) != 0) {
    name_wanted_env_files(policy, facts, receipt.command);
    name_wanted_settings(policy, facts, receipt.command);
  }
  // The loader and the shell both end with this status if a program cannot be loaded.
  if (request_.announce && exit_status(receipt.outcome) == 127)
    name_missing_libraries(policy, facts, receipt.command);
}

void Sandbox::after_command(Receipt receipt, int reply) const {
  guard_->check_now(reply);
  name_what_was_missing(receipt);
  for (Extension* extension : request_.options.extensions) extension->on_command_ended(receipt);
}

// The sanitizer's work falls to this process where there is no guard process, or that has died.
void Sandbox::end_guard() try {
  if (guard_ && guard_->end(receipt_)) return;
  GitSanitizer& sanitizer = sanitizer_.value();
  if (guard_) sanitizer.mark_all_exposed();
  sanitizer.finish();
  for (const auto& notice : sanitizer.quarantine().take_notices(/*all=*/true)) say(notice);
  for (const auto& [path, count] : sanitizer.quarantine().undone())
    receipt_.guard_events.push_back({path, "undone", count});
} catch (const std::exception& error) {
  receipt_.outcome = BackendFailed{error.what()};
}

Receipt refuse_run(const RunRequest& request, Outcome outcome) {
  Receipt receipt = scrubbed_refusal({request.command, std::move(outcome)}, request);
  try {
    if (!request.receipt_file.empty())
      ReceiptFile(request.receipt_file, request.policy).write(receipt);
  } catch (const Refusal&) {
    // The first refusal is the one to report.
  }
  return receipt;
}

}  // namespace cordon
