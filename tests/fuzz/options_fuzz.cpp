#include "base/error.hpp"
#include "fuzz.hpp"
#include "policy/options.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"

// Anything that options can say, a file can say too.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  if (as_text(data, size).find('\0') != std::string_view::npos) return 0;  // no argument holds one
  Strings words;
  // Short enough for a relative path to stay a valid one.
  for (const auto word : split(as_text(data, size), ' ')) words.emplace_back(word.substr(0, 4000));
  Arguments arguments(words);
  Policy policy;
  try {
    while (arguments.next_option()) {
      if (!take_policy_option(arguments, policy, "/here")) arguments.refuse_option();
    }
  } catch (const Refusal&) {
    return 0;
  }
  const std::string text = policy_text(policy);
  must_hold(read_policy(JsonInput::parse(text, "output")) == policy);
  return 0;
}
