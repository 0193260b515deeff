#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace cordon::verify {

// Replaces the bytes from `start` to `end`.
struct TextEdit {
  size_t start, end;
  std::string text;
};

// Returns nothing if there are no edits. They must not overlap.
inline std::optional<std::string> edited(std::string_view text, std::vector<TextEdit> edits) {
  if (edits.empty()) return std::nullopt;
  std::ranges::stable_sort(edits, {}, [](auto& edit) { return std::pair(edit.start, edit.end); });
  std::string result;
  size_t done = 0;
  for (const TextEdit& edit : edits) {
    if (edit.start > done) result += text.substr(done, edit.start - done);
    result += edit.text;
    done = std::max(done, edit.end);
  }
  return result.append(text.substr(done));
}

}  // namespace cordon::verify
