#include <fnmatch.h>

#include "base/error.hpp"
#include "fuzz.hpp"
#include "policy/request_rules.hpp"

// The input is a rule, a second rule's path, and a request's path, each on a line. What a rule
// matches, fnmatch() matches too, and so does any rule that covers that rule.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace cordon;
  const auto lines = split(as_text(data, size), '\n');
  if (lines.size() < 3) return 0;
  const RequestRule rule = parse_request_rule(lines[0]);
  must_hold(parse_request_rule(text_of(rule)) == rule);
  const auto pattern = RequestPath::of_rule(rule.path), wider = RequestPath::of_rule(lines[1]);
  const auto path = RequestPath::of_request(lines[2]);
  if (!pattern) std::abort();
  if (!path || !pattern->matches(*path)) return 0;
  const std::string decoded = percent_decoded(lines[2]), glob = percent_decoded(rule.path);
  must_hold((percent_decoded(decoded) + "/").find("/../") == kNotFound);
  if (glob.find('[') == kNotFound && std::ranges::count(glob, '*') < 5) {
    must_hold(fnmatch(glob.c_str(), decoded.c_str(), 0) == 0);
  }
  must_hold(!wider || !wider->matches(*pattern) || wider->matches(*path));
  return 0;
} catch (const cordon::Refusal&) {
  return 0;  // most text is no rule
}
