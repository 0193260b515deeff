#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void must_hold(bool property) {
  if (!property) std::abort();
}
