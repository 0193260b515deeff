#include "fuzz.hpp"
#include "verify/results/runner_call.hpp"
#include "verify/results/stage_output.hpp"
#include "verify/results/test_names.hpp"

namespace {

using namespace cordon;
using namespace cordon::verify;

void check_names(std::optional<CaseList> list) {
  if (!list) return;
  const Tree tree{.entries = {{"a"}, {"a/b.py"}}};
  TestResults& results = list->results();
  const uint64_t total = results.counts().total();
  settle_names(results, {tree, {"/top"}, "a"});
  must_hold(results.counts().total() == total);
  for (const TestCase& test : results.cases) {
    must_hold(!test.name.empty() && test.name.find_first_of("\n\x1b") == kNotFound);
    must_hold(test.file.empty() || tree.find(test.file) != nullptr);
    must_hold(test.message.find('\x1b') == kNotFound);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = as_text(data, size);
  // With a small allowance, short inputs reach its end too.
  Allowance allowance{.bytes = size % 2 == 0 ? size_t{1} << 24 : 4096};
  for (const bool is_go : {false, true}) {
    StageOutput output(allowance, is_go ? go_json_reader(allowance, false, [](auto) {}) : nullptr);
    output.add(1, text.substr(0, size / 2));
    output.add(1, text.substr(size / 2));
    check_names(output.own_results());
    check_names(output.other_results());
  }
  for (const Runner& runner : all_runners()) {
    if (!runner.read_report) continue;
    CaseList list(allowance);
    runner.read_report({"t/a.t", text}, allowance, list);
    check_names(std::move(list));
  }
  find_runner_call({.run = std::string(text)}, text, [&](auto) { return std::string(text); });
  return 0;
}
