#pragma once

#include <array>
#include <exception>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "policy/receipt.hpp"
#include "runner/pool/ticket.hpp"

// The JSON of `cordon batch` and of the C API: see cordon-batch(5).
namespace cordon {

inline constexpr uint64_t kDefaultCapture = uint64_t{8} << 20;

struct Request {
  std::string id = "null";  // JSON
  Strings command;
  std::string policy;  // JSON; empty if it adds nothing
  std::string input;
  bool base64 = false;
  bool stream = false;
  uint64_t capture = kDefaultCapture;  // bytes of each stream that the reply holds
};

// Fills in `request`, the id first, so that a refusal can be addressed.
void read_request(const JsonInput& input, Request& request);

struct Output {
  std::string bytes;
  uint64_t dropped = 0;
};

Result result_of(const Receipt& receipt);

// Each is one line of JSON, without the newline. `extra` is members, each followed by a comma.
std::string reply_text(const Request& request, const Result& result,
                       const std::array<Output, 2>& outputs, std::string_view extra = "");
// Takes the whole characters from `output`. Empty if there are none.
std::string take_stream_line(const Request& request, int stream, Output& output, bool is_last);

}  // namespace cordon
