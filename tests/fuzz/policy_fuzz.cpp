#include "base/error.hpp"
#include "fuzz.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"

// What is accepted is written back as an equal policy, and a refusal is one inert line.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  Policy policy;
  try {
    policy = read_policy(JsonInput::parse(as_text(data, size), "input"));
  } catch (const Refusal& refusal) {
    must_hold(std::string_view(refusal.what()).find_first_of("\n\x1b") == std::string_view::npos);
    return 0;
  }
  must_hold(read_policy(JsonInput::parse(policy_text(policy), "output")) == policy);
  return 0;
}
