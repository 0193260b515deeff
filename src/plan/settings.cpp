#include "plan/settings.hpp"

#include "base/path.hpp"

namespace cordon {

void plan_settings(const HostFacts& facts, Layout& layout) {
  // No mask is laid where a cover has taken the file's place.
  for (const auto& [file, text] : facts.settings.covers) {
    const auto hides = [&real = file.real](const HostPath& hidden) {
      return is_within(real, hidden.real);
    };
    if (std::any_of(facts.hidden.begin(), facts.hidden.end(), hides)) continue;
    for (auto& place : layout.places_of(file.real)) layout.put({std::move(place), Generate{text}});
    // As a credential, it was not mounted with the other parts of its toolchain.
    const auto is_it = [&real = file.real](const HostPath& part) { return part.real == real; };
    if (std::ranges::any_of(facts.toolchains.read, is_it) && !layout.is_from_host(file.real)) {
      layout.put({file.real, Generate{text}});
    }
  }
  for (const auto& [path, copy] : facts.settings.copies) {
    const Rule* holder = layout.provider(path);
    if (holder && holder->target == path) continue;
    const bool is_in_kept_home = holder && facts.state && holder->target == facts.home.real;
    if (is_in_kept_home) {
      // It outlasts the sandbox, so the text is not written into it.
      layout.put({path, Generate{copy.text}});
    } else if (!layout.is_from_host(path)) {
      layout.put({path, Generate{copy.text, copy.mode}});
    }
  }
}

}  // namespace cordon
