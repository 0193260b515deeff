#include "filtered_connection.hpp"
#include "network/intercept/websocket_scrubber.hpp"

namespace {

// Returns the payloads of the data frames, with a newline after each message.
std::string messages_in(std::string_view frames) {
  std::string text;
  while (frames.size() >= 2) {
    const auto kind = static_cast<uint8_t>(frames[0]);
    uint64_t length = static_cast<uint8_t>(frames[1]);
    const size_t header = length == 127 ? 10 : length == 126 ? 4 : 2;
    if (frames.size() < header) break;
    if (header > 2) length = 0;
    for (const char byte : frames.substr(2, header - 2))
      length = length << 8 | static_cast<uint8_t>(byte);
    const std::string_view payload = frames.substr(header, length);
    frames.remove_prefix(header + payload.size());
    if ((kind & 8) == 0) text.append(payload).append(kind >= 0x80 ? "\n" : "");
    must_hold(payload.find(FilteredConnection::kSecret) == std::string_view::npos);
  }
  return text;
}

}  // namespace

// The first byte says how the stream is cut up, and whether it pauses. As a body or as WebSocket
// frames, it keeps its length and never shows the secret.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  if (size == 0) return 0;
  static const FilteredConnection connection;
  const std::string_view stream = as_text(data + 1, size - 1);
  const size_t piece = 1 + data[0] / 2;
  ReplyScrubber scrubber = connection.gate.make_scrubber();
  WebSocketScrubber websocket(connection.gate);
  std::string body, frames;
  bool is_websocket = true;
  for (size_t at = 0; at < stream.size(); at += piece) {
    scrubber.add(stream.substr(at, piece), body);
    is_websocket = is_websocket && websocket.add(stream.substr(at, piece), frames);
    for (int ticks = data[0] % 2 * 2; ticks > 0; --ticks) {
      scrubber.tick(body);
      if (is_websocket) websocket.tick(frames);
    }
  }
  scrubber.end(body);
  must_hold(body.size() == stream.size() && frames.size() <= stream.size());
  for (size_t at = 0; at < stream.size(); ++at) {
    must_hold(body[at] == stream[at] || body[at] == '*');
    must_hold(at >= frames.size() || frames[at] == stream[at] || frames[at] == '*');
  }
  must_hold((body + "\n" + messages_in(frames)).find(FilteredConnection::kSecret) == kNotFound);
  return 0;
}
