#include "base/error.hpp"
#include "fuzz.hpp"
#include "verify/detect/checks.hpp"
#include "verify/glob.hpp"
#include "verify/report/output.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const std::string_view text = as_text(data, size);
  must_hold(verify::plain_text(text).find('\x1b') == std::string::npos);
  try {
    const verify::Checks checks = verify::read_checks(text, "cordon.json", "");
    for (const auto& stage : checks.stages) must_hold(!contains(split(stage.dir, '/'), ".."));
    verify::Globs(checks.tests).matches("a/tests/b.py");
  } catch (const Refusal&) {
    // That is how bad input is meant to end.
  }
  return 0;
}
