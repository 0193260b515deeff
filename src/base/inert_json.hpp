#pragma once

#include <string>

#include "base/text.hpp"

namespace cordon {

// JSON lets U+0080 to U+009F stand as they are, but a terminal takes them for controls. This
// escapes them in valid JSON that may hold a command's text.
inline std::string inert_json(std::string text) {
  std::string escaped;
  size_t done = 0;
  for (size_t at = 0; (at = text.find('\xc2', at)) != std::string::npos; at += 2) {
    if (static_cast<unsigned char>(text[at + 1]) >= 0xa0) continue;
    escaped.append(text, done, at - done).append("\\u00").append(hex({&text[at + 1], 1}));
    done = at + 2;
  }
  if (done == 0) return text;
  return escaped.append(text, done);
}

}  // namespace cordon
