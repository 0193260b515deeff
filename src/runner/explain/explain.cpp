#include "runner/explain/explain.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "host/env_files.hpp"
#include "policy/options.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"
#include "runner/explain/advice.hpp"
#include "runner/runner.hpp"

namespace cordon {
namespace {

constexpr size_t kMostLinesOfAKind = 20, kMostTrials = 200;

std::string as_typed(const Strings& words) {
  Strings quoted;
  for (const auto& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

std::string_view heading_of(std::string_view kind) {
  if (kind == "path") return "paths that the host has and the sandbox does not show:";
  if (kind == "write") return "writes that were refused:";
  if (kind == "variable") return "variables that were withheld, and that the command names:";
  return kind == "host" ? "hosts that were out of reach:" : "system calls that were refused:";
}

void print(const std::vector<Denial>& denials, const Strings& other_variables) {
  if (denials.empty() && other_variables.empty()) say("the sandbox refused nothing that mattered");
  Strings fixes;
  size_t shown = 0;
  for (size_t i = 0; i < denials.size(); ++i) {
    const auto& [kind, what, fix, words] = denials[i];
    if (i == 0 || kind != denials[i - 1].kind) {
      say(heading_of(kind));
      shown = 0;
    }
    if (++shown <= kMostLinesOfAKind) say(concat("  ", what, fix.empty() ? "" : "  ->  ", fix));
    if (shown == kMostLinesOfAKind + 1) say("  and more, which --receipt lists");
    if (!fix.empty()) fixes.push_back(fix);
  }
  if (!other_variables.empty()) {
    say(concat(denials.empty() ? "the sandbox refused nothing that mattered, unless the command "
                                 "needs a variable that was withheld: "
                               : "other variables that were withheld: ",
               join(other_variables, " ")));
  }
  const auto is_left_out = [](const Denial& one) {
    return one.kind == "variable" && one.fix.empty();
  };
  if (!other_variables.empty() || std::ranges::any_of(denials, is_left_out)) {
    say("pass a variable with --env NAME, or one that holds a credential with --secret NAME");
  }
  // The command chose what to ask for.
  if (!fixes.empty()) say("if you trust the command with these, add: " + join(fixes, " "));
}

// Returns why a run with these options would be refused, or nothing.
std::string objection_to(const RunRequest& request, const Strings& options) try {
  RunRequest trial{.policy = request.policy, .ceilings = request.ceilings};
  trial.options.cgroup_parent = request.options.cgroup_parent;
  add_policy_options(options, trial.policy);
  describe_plan(trial);
  return "";
} catch (const std::exception& error) {
  return error.what();
}

// A ceiling, or another of the run's options, can rule a suggestion out.
void drop_refused_options(const RunRequest& request, std::vector<Advice>& advice) {
  Strings words;
  for (const Advice& each : advice)
    words.insert(words.end(), each.option.begin(), each.option.end());
  if (words.empty() || objection_to(request, words).empty() || !objection_to(request, {}).empty())
    return;
  Strings accepted;
  size_t trials = 0;
  for (Advice& each : advice) {
    if (each.option.empty()) continue;
    words = accepted;
    words.insert(words.end(), each.option.begin(), each.option.end());
    const std::string why = ++trials > kMostTrials ? "not tried" : objection_to(request, words);
    if (why.empty()) {
      accepted = words;
    } else {
      each.what += concat(" (", why, ")");
      each.option = {};
    }
  }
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
    for (const Advice& each : advice) add_policy_options(each.option, policy_);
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
      : request_(request), policy_(policy), facts_(facts), secrets_(secrets) {
    if (!request.save_policy.empty()) saved_.emplace(request.save_policy, policy);
  }

  void amend(Plan& plan) override { observer_.watch(plan); }
  void on_call(const WatchedCall& call) override { observer_.see(call); }

  void finish(Receipt& receipt) override {
    if (!receipt.enforced.filter) return;  // nothing ran
    std::vector<Advice> advice = advise(observer_.attempts(), receipt, policy_, facts_);
    drop_refused_options(request_, advice);
    auto& denials = receipt.denials.emplace();
    std::vector<Denial> certain;
    Strings guesses;
    for (Advice& each : advice) {
      // The command can put a secret in a path or a host name.
      if (const std::string words = join(each.option, " "); scrub(words) != words) each.option = {};
      denials.push_back({each.kind, scrub(each.what), as_typed(each.option), each.option});
      each.is_guess ? guesses.push_back(denials.back().what) : certain.push_back(denials.back());
    }
    if (request_.announce) {
      const bool failed = exit_status(receipt.outcome) != 0;
      const bool is_altered = failed && name_altered_files();
      const bool is_named = (failed && name_absent_engine()) || is_altered;
      if (!is_named || !denials.empty()) print(certain, guesses);
      if (!observer_.attempts().complete) say("there was too much to follow it all");
    }
    if (saved_) saved_->save(advice);
  }

 private:
  // Names the hidden and rebuilt files that the command opened.
  bool name_altered_files() const {
    const Attempts& seen = observer_.attempts();
    Resolver resolver;
    std::set<std::string> used(seen.opened);
    for (const auto& entry : seen.paths) used.insert(resolver.resolve(entry.first).real);
    const auto is_unused = [&](const std::string& path) { return !used.contains(path); };
    HostFacts facts = facts_;
    std::erase_if(facts.env_files, [&](const HostPath& file) { return is_unused(file.real); });
    std::erase_if(facts.settings.trimmed, is_unused);
    std::erase_if(facts.settings.unparsed, is_unused);
    facts.settings.left_out.clear();  // those that it looked for are among the refusals
    name_hidden_env_files(policy_, facts);
    name_trimmed_settings(facts.settings);
    return !facts.settings.trimmed.empty() || !facts.settings.unparsed.empty();
  }

  // Without this, a sandbox that hides the engine could not be told from a host that has none.
  bool name_absent_engine() const {
    const auto& paths = observer_.attempts().paths;
    const auto socket = std::ranges::find_if(paths, [&](const auto& entry) {
      const std::string& path = entry.first;
      return (path.ends_with("/docker.sock") || path.ends_with("/podman.sock")) &&
             entry.second.use == Use::kConnect && !observer_.attempts().made.contains(path) &&
             Resolver().resolve(path).error == ENOENT;
    });
    if (socket == paths.end()) return false;
    say(concat("the command found no container engine at ", quote(scrub(socket->first)),
               ", and the host has none there either"));
    return true;
  }

  std::string scrub(const std::string& text) const {
    return secrets_ ? secrets_->scrub_names(secrets_->scrub(text)) : text;
  }

  const RunRequest& request_;
  const Policy& policy_;
  const HostFacts& facts_;
  const SecretGuard* secrets_;
  Observer observer_{policy_.image.has_value()};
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
