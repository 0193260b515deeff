#include "verify/results/stage_reader.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "secrets/secrets.hpp"
#include "verify/results/junit_xml.hpp"
#include "verify/results/test_names.hpp"

namespace cordon::verify {
namespace {

constexpr const char* kReportFolder = ".cordon-results";
constexpr size_t kMostReportBytes = size_t{64} << 20;  // of one stage
constexpr size_t kMostReportFiles = 100'000;

// Returns nothing unless it is a regular file of at most `most` bytes, with no symlink on the way.
std::optional<std::string> read_within(const std::string& top, std::string_view path,
                                       size_t most) try {
  struct stat status {};
  const Fd file = TreeCursor(top).open(path, &status);
  if (static_cast<uint64_t>(status.st_size) > most) return std::nullopt;
  return read_all(file.get(), status.st_size);
} catch (const SystemError&) {
  return std::nullopt;
}

// Gradle lists each try of a test that it ran again.
void forgive_retried(TestResults& results) {
  std::set<std::string> passed;
  for (const TestCase& test : results.cases) {
    if (test.status == TestStatus::kPassed) passed.insert(test.name);
  }
  std::erase_if(results.cases, [&](const TestCase& test) {
    return test.status == TestStatus::kFailed && passed.contains(test.name);
  });
}

}  // namespace

StageReader::StageReader(const VerifyJob& job, SuiteFiles& files, const Stage& stage, bool is_setup)
    : job_(job),
      files_(files),
      stage_(stage),
      may_test_(!is_setup && (!stage.patterns.is_detected || stage.patterns.runs_tests)),
      folder_(path_in(files.output(), kReportFolder)) {}

std::string StageReader::read_project_file(std::string_view name) const {
  const auto shown = files_.tree().locate(path_in(stage_.dir, name));
  return shown ? read_within(shown->top, shown->path, kLargestInput).value_or("") : "";
}

std::string StageReader::with_folder(std::string_view text) const {
  std::string whole(text);
  if (const size_t at = whole.find('@'); at != kNotFound)
    whole.replace(at, 1, path_in(files_.output_inside(), kReportFolder));
  return whole;
}

// A stage may have closed it.
void StageReader::unlock_output() const {
  check(chmod(files_.output().c_str(), 0755), "set the mode of", files_.output());
}

// It is made afresh for each run, so it holds no report but that run's.
void StageReader::make_folder() const {
  unlock_output();
  const struct stat output = status_of(open_file(files_.output(), O_RDONLY | O_DIRECTORY).get());
  remove_tree(folder_);
  for (const std::string& path : {folder_, folder_ + "/reports"}) {
    check(mkdir(path.c_str(), 0700), "make", path);
    check(chmod(path.c_str(), 0755), "set the mode of", path);
    check(chown(path.c_str(), output.st_uid, output.st_gid), "set the owner of", path);
  }
  if (!call_.runner->script.empty())
    create_file(folder_ + "/cordon.cjs", 0644, call_.runner->script);
}

void StageReader::add_arguments(RunRequest& request) const {
  Strings words;
  if (call_.needs_dashes) words.emplace_back("--");
  for (const auto word : split(call_.runner->arguments, ' ')) words.push_back(with_folder(word));
  if (!stage_.command.empty()) {
    request.command.insert(request.command.end(), words.begin(), words.end());
    return;
  }
  std::string& script = request.command.back();
  script = std::string(trim(script));
  for (const auto& word : words) script += " " + shell_quote(word);
}

void StageReader::add_variable(Policy::Environment& environment, Variables& variables) const {
  const std::string name(call_.runner->variable);
  std::string& value = variables[name];
  if (std::erase(environment.pass, name) > 0) value = job_.facts.caller.variable(name).value_or("");
  if (const auto set = environment.set.extract(name)) value = set.mapped();
  // Only a list of options can be added to.
  if (!call_.runner->value.starts_with('-')) value.clear();
  value += (value.empty() ? "" : " ") + with_folder(call_.runner->value);
}

std::unique_ptr<OutputReader> StageReader::make_own_reader() {
  if (!call_.runner) return nullptr;
  is_translated_ = is_asked_ && call_.runner->name == "go";
  if (!is_translated_)
    return call_.runner->read_output ? call_.runner->read_output(allowance_) : nullptr;
  return go_json_reader(allowance_, call_.is_verbose, [this](std::string_view text) {
    if (!text.empty()) kept_[0].add(redact_(text));
  });
}

void StageReader::attach(RunRequest& request, Variables& variables) {
  request.options.stdio.capture = [this](int stream, std::string_view bytes) {
    if (stream == 2 || !is_translated_) kept_.at(stream - 1).add(bytes);
    if (output_) output_->add(stream, bytes);
  };
  if (!may_test_) return;
  Policy::Environment& environment = request.policy.environment;
  if (!environment.secrets.empty()) {
    // Reports have not passed the run's own filter, and Go's JSON may have cut a secret in two.
    const auto guard = std::make_shared<SecretGuard>(request.policy, job_.facts.caller);
    allowance_.scrub = [guard](std::string_view text) { return guard->scrub(text); };
    Stdio filtered;
    guard->filter(filtered);
    redact_ = filtered.make_filter();
  }
  std::string values;
  for (const auto* set : {&variables, &environment.set}) {
    for (const auto& [name, value] : *set) values += concat(value, " ");
  }
  for (const auto& name : environment.pass)
    values += concat(job_.facts.caller.variable(name).value_or(""), " ");
  call_ = find_runner_call(stage_, values, [&](auto name) { return read_project_file(name); });
  if (call_.runner && call_.runner->needs_junit && !can_read_junit()) call_ = {};

  if (const Runner* runner = call_.runner; runner && !call_.has_own_options) {
    const bool by_arguments = call_.takes_arguments && !runner->arguments.empty();
    is_asked_ = by_arguments || !runner->variable.empty();
    if (is_asked_ && (runner->read_report || !runner->script.empty())) make_folder();
    if (by_arguments) add_arguments(request);
    if (is_asked_ && !by_arguments) add_variable(environment, variables);
  }
  if (call_.runner ? call_.runner->reports_in_tree
                   : can_read_junit() &&
                         (lines::has(stage_.run, "mvn") || lines::has(stage_.run, "gradle"))) {
    tree_runner_ = find_runner("maven");
    earlier_reports_ = reports_in_tree();
  }
  output_.emplace(allowance_, make_own_reader());
}

// What the tree brought along is not among the paths that the copy has touched.
std::map<std::string, Stamp> StageReader::reports_in_tree() const try {
  std::map<std::string, Stamp> reports;
  Omissions omitted;
  TreeCopy::Finder finder(files_.tree());
  for (const auto& path : files_.tree().touched(omitted)) {
    // A build copies the resources of tests, which may be reports too, to other folders.
    const bool is_report =
        base_name(path).starts_with("TEST-") && path.ends_with(".xml") &&
        (folder_of(path).ends_with("-reports") || lines::has(path, "test-results/")) &&
        !lines::has(path, "classes/") && !lines::has(path, "resources/");
    const auto shown = is_report ? finder.locate(path) : std::nullopt;
    if (shown && shown->top == files_.tree().upper())
      reports[shown->path] = stamp_of(shown->status);
  }
  return reports;
} catch (const Refusal&) {
  return {};  // there are too many files to look through
}

std::optional<CaseList> StageReader::read_reports() {
  const Runner* runner = tree_runner_ ? tree_runner_ : is_asked_ ? call_.runner : nullptr;
  if (!runner || !runner->read_report) return std::nullopt;
  const std::string top = tree_runner_ ? files_.tree().upper() : files_.output();
  const std::string within = tree_runner_ ? "" : concat(kReportFolder, "/reports/");
  Strings paths;
  if (tree_runner_) {
    for (const auto& [path, stamp] : reports_in_tree()) {
      const auto earlier = earlier_reports_.find(path);
      if (earlier == earlier_reports_.end() || earlier->second != stamp) paths.push_back(path);
    }
  } else {
    size_t seen = 0;
    const auto keep = [&](const std::string& path, bool) {
      return is_within("/" + path, concat("/", kReportFolder)) && path.size() < kLongestTestName &&
             ++seen <= kMostReportFiles;
    };
    for (const Entry& entry : scan_tree(top, {.keep = keep, .unlock = true}).entries) {
      if (!entry.is_folder() && entry.path.starts_with(within)) paths.push_back(entry.path);
    }
    if (seen > kMostReportFiles) return std::nullopt;
  }
  if (paths.empty()) return std::nullopt;
  CaseList list(allowance_);
  size_t left = kMostReportBytes;
  for (const std::string_view path : paths) {
    const auto text = read_within(top, path, left);
    if (!text) {
      list.results().is_complete = false;
      continue;
    }
    left -= std::min(left, text->size());
    runner->read_report({path.substr(within.size()), *text}, allowance_, list);
  }
  return list;
}

std::optional<TestResults> StageReader::gather(bool has_exited_well) {
  const Runner* runner = call_.runner;
  auto printed = output_->own_results();
  auto found = read_reports();
  const bool owes_report = is_asked_ && runner->read_report && !runner->reports_in_tree;
  // Only its output says that a runner was told to stop, and wrote a report of what it had.
  bool is_cut_short = found ? printed && !printed->results().is_complete && !tree_runner_ &&
                                  printed->results().counts().total() > 0
                            : owes_report && runner->name != "prove";
  if (is_asked_ && !runner->script.empty())
    is_cut_short |=
        TreeCursor(files_.output()).status(concat(kReportFolder, "/left-early")).has_value();
  if (!found) found = std::move(printed);
  bool is_guessed = !runner;
  if (!found) {
    found = output_->other_results();
    // Node has two ways to print, and is as certain in either.
    is_guessed = found && !(runner && (runner->name == "node" || is_cut_short));
  }
  if (!found) {
    const bool reports_itself = runner && runner->arguments.empty() && runner->variable.empty();
    const bool must_report =
        runner && !runner->may_be_silent && !call_.has_own_options &&
        (is_asked_ || reports_itself || runner->read_output == unittest_reader);
    if (!has_exited_well || !(must_report || is_cut_short)) return std::nullopt;
    return TestResults{.is_complete = false};
  }
  TestResults results = std::move(found->results());
  results.is_guessed = is_guessed;
  results.is_complete &= !is_cut_short;
  if (has_exited_well && tree_runner_) forgive_retried(results);
  return results;
}

void StageReader::finish(StageResult& result, bool is_withheld) {
  if (output_ && result.receipt) {
    if (is_asked_) unlock_output();
    result.tests = gather(exit_status(result.receipt->outcome) == 0);
    if (is_asked_) remove_tree(folder_);
  }
  if (result.tests) {
    const Strings tops{files_.tree().upper(), job_.sources.workspace};
    settle_names(*result.tests, {job_.sources.tree, tops, stage_.dir, is_withheld});
  }
  if (is_translated_) kept_[0].add(redact_({}));
  result.out = kept_[0].text();
  result.err = kept_[1].text();
  result.dropped_bytes = kept_[0].dropped() + kept_[1].dropped();
}

}  // namespace cordon::verify
