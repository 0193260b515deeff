#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "network/intercept/request_gate.hpp"

namespace cordon {

// Stands between one client and one server that speak the same version of HTTP. Nothing passes
// as it came: each message is parsed, shown to the gate, and written anew. It does no input or
// output.
class HttpFilter {
 public:
  enum class State {
    kOpen,
    kFinished,  // close the connections once the output is sent
    kBroken,    // reset them, so that neither side takes a part of a message for the whole
  };
  // It makes no more output for a side while this much is waiting.
  static constexpr size_t kEnoughOutput = size_t{128} << 10;

  virtual ~HttpFilter() = default;

  virtual bool wants_from_client() const = 0;
  virtual bool wants_from_server() const = 0;
  virtual void from_client(std::string_view bytes) = 0;
  virtual void from_server(std::string_view bytes) = 0;
  virtual void client_ended() = 0;
  virtual void server_ended(bool is_reset) = 0;
  // Call it after output has been taken, since there may be more.
  virtual void produce() {}
  // See ReplyScrubber::tick().
  virtual bool wants_tick() const = 0;
  virtual void tick() = 0;
  // Tells whether it holds bytes of the client's that the server has yet to get.
  virtual bool holds_upload() const = 0;

  State state = State::kOpen;
  std::string to_client, to_server;  // the caller takes these
  bool ends_to_server = false;       // nothing will follow `to_server`
};

// With `is_proxy`, the client thinks that it talks to a proxy, and may ask for another host next.
// So it gets one answer, and has to connect again.
std::unique_ptr<HttpFilter> make_http1_filter(RequestGate& gate, bool is_proxy);
std::unique_ptr<HttpFilter> make_http2_filter(RequestGate& gate);
// This one has no server, and answers the first request in HTTP/1 with 502 and the message.
std::unique_ptr<HttpFilter> make_failed_filter(std::string message);

}  // namespace cordon
