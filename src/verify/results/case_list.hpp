#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "verify/results/results.hpp"

namespace cordon::verify {

inline constexpr size_t kLongestTestName = 1000;

// All that reads one stage shares this, so hostile results take bounded memory.
struct Allowance {
  size_t bytes = size_t{128} << 20;
  size_t messages = 500;
  // Takes the secrets out of a text. It comes before any cut, which could leave half of one.
  std::function<std::string(std::string_view)> scrub = [](auto text) { return std::string(text); };

  bool take(size_t size);
};

// Collects the tests of one report. Those past the allowance are only counted.
class CaseList {
 public:
  explicit CaseList(Allowance& allowance) : allowance_(&allowance) {}

  // An empty `group` stands for the name.
  void add(std::string_view name, TestStatus status, std::string_view group = {},
           std::string_view file = {});
  // Like add(), but a test that has this name already gets the new status instead.
  void set(std::string_view name, TestStatus status, std::string_view group = {},
           std::string_view file = {});
  // Makes explain() go to the failed test of this name, if there is one.
  void turn_to(std::string_view name);
  void turn_away() { current_.reset(); }
  // Adds lines to the message of the test that was last added, set or turned to, if that failed.
  void explain(std::string_view text);

  // Takes over the tests of `other`.
  void append(CaseList&& other);
  // Counts as unnamed what the runner's own `totals` have beyond this list.
  void fill_up_to(const TestCounts& totals);

  TestResults& results() { return results_; }
  std::vector<TestCase>& cases() { return results_.cases; }

 private:
  std::optional<size_t> find(std::string_view name);

  Allowance* allowance_;
  TestResults results_;
  std::map<std::string, size_t, std::less<>> places_;  // of the first `indexed_` cases
  size_t indexed_ = 0;
  std::optional<size_t> current_;
};

}  // namespace cordon::verify
