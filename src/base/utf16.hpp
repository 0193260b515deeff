#pragma once

#include <string>
#include <string_view>

namespace cordon {

// Half a pair, or half a unit, becomes invalid UTF-8. text.cpp defines it.
std::string utf8_from_utf16(std::string_view units, bool little);

}  // namespace cordon
