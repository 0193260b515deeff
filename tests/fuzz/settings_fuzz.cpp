#include "fuzz.hpp"
#include "host/git/index.hpp"
#include "host/settings/rebuild.hpp"
#include "policy/tables.hpp"

// What is read before a run: the tools' settings, and a repository's index.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const std::string_view text = as_text(data, size);
  if (text.starts_with("DIRC")) {
    parse_index(text, 20, [&](const IndexEntry& entry) {
      must_hold(entry.path.size() <= size && entry.object.size() == 20);
    });
    return 0;
  }
  for (size_t format = 0; format < tables::settings_formats().size(); ++format) {
    const Rebuilt rebuilt = rebuild_settings(static_cast<SettingsFormat>(format), text);
    must_hold(rebuilt.withholds || !rebuilt.withholds_values);
  }
  // No value or name can be written so that it reads as another key.
  const GitConfig shown = parse_git_config(rebuild_settings(SettingsFormat::kGit, text).text);
  must_hold(shown.is_whole == parse_git_config(text).is_whole);
  must_hold(shown.values("http", "cookiefile").empty());
  must_hold(without_url_credentials(text).size() <= size);
  cargo_rustc_wrapper(text);
  return 0;
}
