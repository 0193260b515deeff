#include "base/error.hpp"
#include "fuzz.hpp"
#include "policy/ceiling.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"

// A ceiling is a policy with more keys. What is accepted is written back as an equal policy, and a
// refusal is one inert line.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  Policy policy;
  try {
    const Ceiling ceiling = read_ceiling(JsonInput::parse(as_text(data, size), "input"), "input");
    policy = ceiling.most;
    check_ceiling(under_ceilings({}, {&ceiling, 1}), ceiling, {});
  } catch (const Refusal& refusal) {
    must_hold(std::string_view(refusal.what()).find_first_of("\n\x1b") == std::string_view::npos);
  }
  must_hold(read_policy(JsonInput::parse(policy_text(policy), "output")) == policy);
  return 0;
}
