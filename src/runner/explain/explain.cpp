#include "runner/explain/explain.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "policy/options.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"
#include "runner/explain/advice.hpp"
#include "runner/receipt_file.hpp"

namespace cordon {
namespace {

constexpr size_t kMostLinesOfAKind = 20;

std::string as_typed(const Strings& words) {
  Strings quoted;
  for (const auto& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

std::string_view heading_of(std::string_view kind) {
  if (kind == "path") return "paths that the host has and the sandbox does not show:";
  if (kind == "write") return "writes that were refused:";
  return kind == "host" ? "hosts that were out of reach:" : "system calls that were refused:";
}

void print(const std::vector<Denial>& denials) {
  if (denials.empty()) return say("the sandbox refused nothing that mattered");
  Strings fixes;
  size_t shown = 0;
  for (size_t i = 0; i < denials.size(); ++i) {
    const auto& [kind, what, fix] = denials[i];
    if (i == 0 || kind != denials[i - 1].kind) {
      say(heading_of(kind));
      shown = 0;
    }
    if (++shown <= kMostLinesOfAKind) say(concat("  ", what, fix.empty() ? "" : "  ->  ", fix));
    if (shown == kMostLinesOfAKind + 1) say("  and more, which --receipt lists");
    if (!fix.empty()) fixes.push_back(fix);
  }
  // The command chose what to ask for.
  if (!fixes.empty()) say("if you trust the command with these, add: " + join(fixes, " "));
}

// The file of --save-policy. It is read and its folder opened before the command can touch either.
class SavedPolicy {
 public:
  SavedPolicy(const std::string& path, const Policy& of_run) try
      : file_(open_result_file(path, "--save-policy", of_run)) {
    if (file_.is_stream() || !path_exists(path)) return;
    const std::string text = read_input(path);
    policy_ = read_policy(JsonInput::parse(text, printable(path), kMostPaths));
    if (text != policy_text(policy_)) {
      throw Refusal(concat("saving to ", quote(path), " would lose its comments or layout"),
                    "name a new file, and give both to --policy");
    }
  } catch (const SystemError& error) {
    throw Refusal(concat("--save-policy: ", error.what()), "name a file that you can write");
  }

  void save(const std::vector<Advice>& advice) {
    for (const Advice& each : advice) {
      Arguments arguments(each.option);
      if (arguments.next_option()) take_policy_option(arguments, policy_, "/");
    }
    file_.commit(policy_text(policy_));
  }

 private:
  AtomicFile file_;
  Policy policy_;
};

class Explainer : public Extension {
 public:
  Explainer(const RunRequest& request, const Policy& policy, const HostFacts& facts,
            const SecretGuard* secrets)
      : announce_(request.announce), policy_(policy), facts_(facts), secrets_(secrets) {
    if (!request.save_policy.empty()) saved_.emplace(request.save_policy, policy);
  }

  void amend(Plan& plan) override { observer_.watch(plan); }
  void on_call(const WatchedCall& call) override { observer_.see(call); }

  void finish(Receipt& receipt) override {
    if (!receipt.enforced.filter) return;  // nothing ran
    std::vector<Advice> advice = advise(observer_.attempts(), receipt, policy_, facts_);
    auto& denials = receipt.denials.emplace();
    for (Advice& each : advice) {
      // The command can put a secret in a path or a host name.
      if (const std::string words = join(each.option, " "); scrub(words) != words) each.option = {};
      denials.push_back({each.kind, scrub(each.what), as_typed(each.option)});
    }
    if (announce_) print(denials);
    if (announce_ && !observer_.attempts().complete) say("there was too much to follow it all");
    if (saved_) saved_->save(advice);
  }

 private:
  std::string scrub(const std::string& text) const {
    return secrets_ ? secrets_->scrub_names(secrets_->scrub(text)) : text;
  }

  const bool announce_;
  const Policy& policy_;
  const HostFacts& facts_;
  const SecretGuard* secrets_;
  Observer observer_;
  std::optional<SavedPolicy> saved_;
};

}  // namespace

std::unique_ptr<Extension> make_explainer(const RunRequest& request, const Policy& policy,
                                          const HostFacts& facts, const SecretGuard* secrets) {
  if (policy.backend != BackendKind::kNative) {
    throw Refusal("--explain can watch only the native backend",
                  "run it once with --backend native, and use the options that it prints");
  }
  return std::make_unique<Explainer>(request, policy, facts, secrets);
}

}  // namespace cordon
