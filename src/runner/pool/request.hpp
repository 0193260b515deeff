#pragma once

#include <array>
#include <functional>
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
  Task task;
  std::string input;
  bool base64 = false;
  bool stream = false;
  uint64_t capture = kDefaultCapture;  // bytes of each stream that the reply holds
  std::optional<size_t> bad_line;      // its number, if the line was no valid request
};

// Fills in `request`, the id first, so that a refusal can be addressed.
void read_request(const JsonInput& input, Request& request);

// Returns the id of a line that is past a limit if it is a number or a string, and else "null".
std::string find_id(std::string_view line);
// Returns about how many bytes of memory the request takes.
size_t footprint(const Request& request);

struct Output {
  std::string bytes;
  uint64_t dropped = 0;
};

// `digest` is for a receipt that has been left without its policy.
Result result_of(const Receipt& receipt, const std::string& digest = "");

// Each writes one line of JSON, in pieces and without the newline.
using TextSink = std::function<void(std::string_view piece)>;
void write_reply(const Request& request, const Result& result, const std::array<Output, 2>& outputs,
                 const TextSink& sink);
// Takes the whole characters from `output`. If there are none, it returns false and writes nothing.
bool write_streamed(const Request& request, int stream, Output& output, bool is_last,
                    const TextSink& sink);

}  // namespace cordon
