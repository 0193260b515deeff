#include "base/error.hpp"
#include "fuzz.hpp"
#include "policy/options.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"

// Any limits that options can say, a file can say too.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  Strings words;
  for (const auto word : split(as_text(data, size), ' ')) words.emplace_back(word);
  const auto pointers = c_strings(words);
  Arguments arguments({pointers.data(), words.size()});
  Policy policy;
  try {
    while (arguments.next_option()) {
      if (!take_policy_option(arguments, policy, "/here")) arguments.refuse_option();
    }
  } catch (const Refusal&) {
    return 0;
  }
  const Policy limits{.limits = policy.limits};
  must_hold(read_policy(JsonInput::parse(policy_text(limits), "output")) == limits);
  return 0;
}
