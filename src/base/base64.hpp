#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon {

// Encodes as in RFC 4648, with padding.
std::string base64(std::string_view bytes);
// Line breaks and padding are optional. Returns nothing if it is not base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace cordon
