#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The parsers throw a Refusal that shows the accepted forms.
namespace cordon {

uint64_t parse_size(std::string_view text);      // "512M", "1.5GiB", "4096" to bytes
uint64_t parse_duration(std::string_view text);  // "500ms", "1h30m", "90" to milliseconds
uint64_t parse_millis(std::string_view text);    // "1.5" to 1500

// These give the shortest exact forms that the parsers read back.
std::string format_size(uint64_t bytes);
std::string format_duration(uint64_t milliseconds);
std::string format_millis(uint64_t thousandths);

uint64_t monotonic_ms();

}  // namespace cordon
