#include "fuzz.hpp"
#include "host/git_index.hpp"
#include "host/settings.hpp"

// What is read of a repository before a run: its settings and its index.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const std::string_view text = as_text(data, size);
  if (text.starts_with("DIRC")) {
    for (const auto& path : summarize_index(text, 20).submodules) {
      must_hold(path.size() <= size && path.find('\0') == std::string::npos);
    }
    return 0;
  }
  must_hold(setting_values(without_credentials(text), "http", "extraheader").empty());
  subsections(text, "submodule");
  setting_values(text, "build", "rustc-wrapper", Dialect::kToml);
  return 0;
}
