#include "base/text.hpp"
#include "fuzz.hpp"
#include "supervise/stdio/terminal_filter.hpp"

// Nothing forbidden gets through, and it makes no difference where the output is cut.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const std::string_view text = as_text(data, size);
  for (const bool is_utf8 : {true, false}) {
    TerminalFilter filter(is_utf8);
    std::string shown;
    for (size_t at = 0; at < size; ++at) shown += filter(text.substr(at, 1));
    must_hold(shown == TerminalFilter(is_utf8)(text));
    // Leaving a part out cannot join its neighbours into something that would be left out.
    must_hold(shown == TerminalFilter(is_utf8)(shown));
    for (const char* start :
         {"\x1b]5", "\x1b]13", "\x1bP", "\x1b_", "\x1b[21t", "\x1b\x1b", "\x05", "\xc2\x9d"}) {
      must_hold(shown.find(start) == std::string::npos);
    }
    for (std::string_view rest = shown; is_utf8 && !rest.empty();) {
      must_hold(utf8_length(rest) != 0);
      rest.remove_prefix(utf8_length(rest));
    }
  }
  return 0;
}
