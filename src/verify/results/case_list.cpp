#include "verify/results/case_list.hpp"

namespace cordon::verify {

bool Allowance::take(size_t size) {
  const bool fits = size <= bytes;
  bytes = fits ? bytes - size : 0;
  return fits;
}

void CaseList::add(std::string_view name, TestStatus status, std::string_view group,
                   std::string_view file) {
  current_.reset();
  if (group.empty()) group = name;
  // A vector may have twice the room that it uses, and the index has a copy of the name.
  if (!allowance_->take(2 * (sizeof(TestCase) + name.size()) + group.size() + file.size())) {
    results_.unnamed.add(status);
    results_.names_every_test = false;
    return;
  }
  const auto kept = [&](auto text) { return allowance_->scrub(text).substr(0, kLongestTestName); };
  current_ = cases().size();
  cases().push_back({kept(name), status, kept(group), kept(file)});
}

std::optional<size_t> CaseList::find(std::string_view name) {
  for (; indexed_ < cases().size(); ++indexed_) places_[cases()[indexed_].name] = indexed_;
  const auto found = places_.find(name.substr(0, kLongestTestName));
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

void CaseList::set(std::string_view name, TestStatus status, std::string_view group,
                   std::string_view file) {
  current_ = find(name);
  if (!current_) return add(name, status, group, file);
  TestCase& test = cases()[*current_];
  test.status = status;
  if (status != TestStatus::kFailed) test.message.clear();
}

void CaseList::turn_to(std::string_view name) { current_ = find(name); }

void CaseList::explain(std::string_view text) {
  constexpr size_t kLongestMessage = 2000;
  constexpr int kMostLines = 10;
  if (!current_ || cases()[*current_].status != TestStatus::kFailed || trim(text).empty()) return;
  std::string& message = cases()[*current_].message;
  if (message.empty()) {
    if (allowance_->messages == 0) return turn_away();
    --allowance_->messages;
  }
  const std::string clean = allowance_->scrub(text);
  for (std::string_view rest = clean; !rest.empty();) {
    if (message.size() + 1 >= kLongestMessage ||
        std::ranges::count(message, '\n') + 1 == kMostLines)
      return turn_away();
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    if (trim(line).empty()) continue;
    if (!message.empty()) message += '\n';
    message += trim(line).substr(0, kLongestMessage - message.size());
  }
}

void CaseList::append(CaseList&& other) {
  std::ranges::move(other.cases(), std::back_inserter(cases()));
  results_.unnamed.add(other.results_.unnamed);
  results_.is_complete &= other.results_.is_complete;
  results_.names_every_test &= other.results_.names_every_test;
  other = CaseList(*allowance_);
  current_.reset();
}

void CaseList::fill_up_to(const TestCounts& totals) {
  const TestCounts known = results_.counts();
  const auto beyond = [](uint64_t all, uint64_t some) { return all - std::min(all, some); };
  results_.unnamed.add({beyond(totals.passed, known.passed), beyond(totals.failed, known.failed),
                        beyond(totals.skipped, known.skipped)});
  if (totals.total() > known.total()) results_.names_every_test = false;
}

}  // namespace cordon::verify
