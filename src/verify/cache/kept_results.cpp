#include "verify/cache/kept_results.hpp"

#include "base/disk_reserve.hpp"
#include "base/file.hpp"
#include "workspace/archive.hpp"

namespace cordon::verify {
namespace {

constexpr const char* kResultsFile = "/results";

std::string results_key(const Cache& cache, const VerifyJob& job, const Checks& checks) {
  std::vector<Stage> stages = checks.setup;
  stages.insert(stages.end(), checks.stages.begin(), checks.stages.end());
  return cache.key(checks, stages, "the results of " + job.base_commit);
}

void transfer_results(Archive& archive, std::string& stage, TestResults& results) {
  size_t count = results.cases.size();
  auto& [passed, failed, skipped] = results.unnamed;
  archive.transfer(stage, passed, failed, skipped, results.names_every_test, count);
  results.cases.resize(std::min(count, kMostEntries));
  for (TestCase& test : results.cases) {
    for (std::string* text : {&test.name, &test.group, &test.file}) std::erase(*text, '\0');
    auto status = static_cast<uint8_t>(test.status);
    archive.transfer(test.name, status, test.group, test.file);
    test.status = static_cast<TestStatus>(status);
  }
}

}  // namespace

std::optional<TestsByStage> find_results(const Cache& cache, const VerifyJob& job,
                                         const Checks& checks) {
  TestsByStage results;
  const auto read = [&](const std::string& folder) {
    try {
      const std::string text =
          read_all(open_file(folder + kResultsFile, O_RDONLY).get(), SIZE_MAX - 1);
      Archive archive(text);
      size_t count = 0;
      for (archive.transfer(count); count > 0; --count) {
        std::string stage;
        TestResults tests;
        transfer_results(archive, stage, tests);
        results[stage] = std::move(tests);
      }
      return true;
    } catch (const Refusal&) {
      return false;
    } catch (const SystemError&) {
      return false;
    }
  };
  if (!cache.may_restore || !cache.store.find(results_key(cache, job, checks), read))
    return std::nullopt;
  return results;
}

void keep_results(const Cache& cache, const VerifyJob& job, const TestsByStage& results) {
  Archive archive;
  size_t count = results.size();
  archive.transfer(count);
  for (const auto& entry : results) {
    auto [stage, tests] = std::pair<std::string, TestResults>(entry);  // the archive may write
    transfer_results(archive, stage, tests);
  }
  cache.store.add(
      results_key(cache, job, job.checks), "0",
      {"results", job.sources.workspace, archive.text().size() + kBytesPerFile},
      [&](const std::string& folder) { create_file(folder + kResultsFile, 0600, archive.text()); });
}

}  // namespace cordon::verify
