#include "base/error.hpp"
#include "fuzz.hpp"
#include "policy/hosts.hpp"

// The input is an entry, a newline, and a host. An entry lets through only itself or, with "*.",
// names that end in it at a label's boundary.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const auto lines = split(as_text(data, size), '\n');
  if (lines.size() < 2) return 0;
  try {
    const std::string entry = parse_private_host(lines[0]);
    must_hold(parse_private_host(entry) == entry);
    if (const auto asked = Endpoint::parse(lines[1])) {
      const std::string text = asked->text();
      must_hold(Endpoint::parse(text) == asked && printable(text) == text);
      const bool expected =
          entry.starts_with("*.") ? text.ends_with(entry.substr(1)) : text == entry;
      // Every name beneath localhost is the same host.
      const bool are_local =
          entry.find("localhost:") != std::string::npos && is_loopback_host(asked->host);
      const auto permit = AllowList({.allow_private = {entry}}).permit(*asked);
      must_hold(are_local || (permit != AllowList::Permit::kNone) == expected);
    }
    upstream_proxy_of(lines[1]);
  } catch (const Refusal&) {
    // Most text is no host.
  }
  return 0;
}
