#pragma once

#include <string>

#include "base/json.hpp"

namespace cordon::verify {

// The form of RFC 8785: the same text for the same value, in any language.
std::string canonical_json(const Json& value);

}  // namespace cordon::verify
