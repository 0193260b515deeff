#include "verify/baseline/comparison.hpp"

#include <set>

#include "verify/detect/project_files.hpp"
#include "verify/glob.hpp"

namespace cordon::verify {
namespace {

struct Tally {
  size_t passed = 0, failed = 0, skipped = 0;
  size_t ran() const { return passed + failed; }
};

struct Tallies {
  explicit Tallies(const std::vector<TestCase>& cases) {
    for (const TestCase& test : cases) {
      for (Tally* tally : {&by_name[test.name], &by_group[group_of(test)]}) {
        ++(test.status == TestStatus::kPassed   ? tally->passed
           : test.status == TestStatus::kFailed ? tally->failed
                                                : tally->skipped);
      }
    }
  }
  static std::string_view group_of(const TestCase& test) {
    return test.group.empty() ? test.name : test.group;
  }
  std::map<std::string_view, Tally> by_name, by_group;
};

void compare_counts(const TestCounts& was, const TestCounts& is, const std::string& stage,
                    ComparedTests& compared) {
  const uint64_t ran_before = was.passed + was.failed, ran_now = is.passed + is.failed;
  if (ran_now >= ran_before) return;
  const std::string name = concat(ran_before - ran_now, " of the tests of stage ", stage);
  (is.skipped > was.skipped ? compared.names.newly_skipped : compared.names.missing)
      .push_back(name);
  compared.not_run.push_back({{.name = name, .group = stage}, /*is_count=*/true});
}

// Runners also list as failures a file that does not load and a hook that fails. Such an entry goes
// away with its repair. Then the tests that it kept from running appear, or its name shows what it
// is.
bool stood_for_no_test(std::string_view name, bool has_new_tests, const Tallies& now) {
  const auto next = now.by_name.upper_bound(name);
  const bool holds_tests = next != now.by_name.end() && next->second.passed > 0 &&
                           next->first.starts_with(concat(name, " "));
  return has_new_tests || holds_tests || name.starts_with("suite ") || has_text(name, "\" hook") ||
         has_any_of(name, "tearDownClass tearDownModule");
}

void compare_stage(const TestResults& base, const StageResult& stage, ComparedTests& compared) {
  static const TestResults none;
  const TestResults& results = stage.tests ? *stage.tests : none;
  Tallies before(base.cases), now(results.cases);
  TestComparison& names = compared.names;
  for (const auto& [name, tally] : now.by_name) {
    const bool failed_before = before.by_name[name].failed > 0;
    if (tally.failed > 0) {
      (failed_before ? names.already_failing : names.newly_failing).emplace_back(name);
    } else if (failed_before && tally.passed > 0) {
      names.fixed.emplace_back(name);
    }
  }
  // A runner that fails may stop before it has come to every test.
  if (stage.status != Status::kPass && stage.status != Status::kSkipped) return;
  if (!base.names_every_test || !results.names_every_test) {
    compare_counts(base.counts(), results.counts(), stage.name, compared);
    if (!compared.not_run.empty()) return;
    for (const auto& name : base.failures()) {
      if (now.by_name[name].ran() + now.by_name[name].skipped == 0) names.fixed.push_back(name);
    }
    return;
  }
  const bool has_new_tests = std::ranges::any_of(now.by_group, [&](const auto& group) {
    return group.second.passed > 0 && !before.by_group.contains(group.first);
  });
  for (const TestCase& test : base.cases) {
    const auto found = now.by_name.find(test.name);
    const Tally was = before.by_name[test.name];
    const Tally is = found == now.by_name.end() ? Tally() : found->second;
    if (is.ran() >= was.ran()) continue;
    const bool is_skipped = is.skipped > was.skipped;
    if (!is_skipped && was.passed == 0 && stood_for_no_test(test.name, has_new_tests, now)) {
      names.fixed.push_back(test.name);
      continue;
    }
    // A parameter in a name may be a random value, or come from the code under test.
    const std::string_view group = Tallies::group_of(test);
    if (!is_skipped && now.by_group[group].ran() >= before.by_group[group].ran()) continue;
    (is_skipped ? names.newly_skipped : names.missing).push_back(test.name);
    compared.not_run.push_back({test});
  }
}

bool is_in_word(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_';
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto at = text.begin(); (at = std::find_if(at, text.end(), is_in_word)) != text.end();) {
    const auto start = std::exchange(at, std::find_if_not(at, text.end(), is_in_word));
    words.emplace_back(start, at);
  }
  return words;
}

Problem masked_tests(const std::vector<const TestCase*>& tests) {
  constexpr size_t kMostOptions = 20;
  Strings names, options;
  for (const TestCase* test : tests) {
    names.push_back(test->name);
    const std::string option =
        "--accept-tests " +
        shell_quote(test->file.empty() ? Tallies::group_of(*test) : glob_for(test->file));
    if (options.size() < kMostOptions && !contains(options, option)) options.push_back(option);
  }
  return {Reason::kMaskedFailure,
          concat("tests that run on the base are now missing or skipped: ", some_of(names),
                 "; if you have reviewed that, accept it with ", join(options, " "))};
}

}  // namespace

TestsByStage finished_tests(const std::vector<StageResult>& stages) {
  TestsByStage tests;
  for (const StageResult& stage : stages) {
    if (stage.is_setup || stage.advisory || !stage.tests || !stage.tests->is_complete) continue;
    tests.emplace(stage.name, *stage.tests);
  }
  return tests;
}

ComparedTests compare_tests(const TestsByStage& base, const std::vector<StageResult>& stages) {
  std::map<std::string_view, const StageResult*> last_runs;
  for (const StageResult& stage : stages) {
    if (!stage.is_setup && stage.receipt) last_runs[stage.name] = &stage;
  }
  ComparedTests compared;
  for (const auto& [name, results] : base) {
    const auto run = last_runs.find(name);
    if (run != last_runs.end()) compare_stage(results, *run->second, compared);
  }
  return compared;
}

std::optional<Problem> unaccepted_tests(const std::vector<LostTest>& not_run, const Strings& accept,
                                        const std::function<Strings()>& accepted_texts) {
  if (not_run.empty()) return std::nullopt;
  const Globs globs(accept);
  const Strings texts = accepted_texts();
  std::set<std::string_view> accepted_words;
  for (const auto& text : texts) {
    for (const auto word : words_of(text)) accepted_words.insert(word);
  }
  const auto is_accepted = [&](const LostTest& test) {
    if (test.is_count && !texts.empty()) return true;  // any accepted file may have held them
    const std::string_view group = Tallies::group_of(test);
    for (const std::string_view name : {std::string_view(test.name), group}) {
      if (contains(accept, name) || globs.matches(name)) return true;
    }
    if (!test.file.empty()) return globs.matches(test.file);
    const auto words = words_of(group);
    return !words.empty() && accepted_words.contains(words.back());
  };
  std::vector<const TestCase*> left;
  for (const LostTest& test : not_run) {
    if (!is_accepted(test)) left.push_back(&test);
  }
  return left.empty() ? std::nullopt : std::optional(masked_tests(left));
}

}  // namespace cordon::verify
