#pragma once

#include <deque>

#include "network/intercept/request_gate.hpp"

namespace cordon {

// Masks secrets in the frames that a WebSocket server sends, also where a message is in fragments.
// The frames keep their sizes and their order.
class WebSocketScrubber {
 public:
  explicit WebSocketScrubber(const RequestGate& gate)
      : gate_(gate), scrubber_(gate.make_scrubber()) {}

  // Returns false for frames that cannot be searched, such as compressed or masked ones.
  bool add(std::string_view bytes, std::string& out);
  bool wants_tick() const { return !frames_.empty() && scrubber_.wants_tick(); }
  void tick(std::string& out);

 private:
  struct Frame {
    std::string start;  // its header, or all of a control frame
    uint64_t unsent;    // of its payload
  };

  size_t size_of_start() const;
  bool begin_frame();
  void send(std::string& out);

  const RequestGate& gate_;
  ReplyScrubber scrubber_;
  std::string start_;    // of the frame that is arriving
  uint64_t unread_ = 0;  // of its payload
  bool ends_message_ = false;
  std::deque<Frame> frames_;  // not yet passed on in full
  std::string scrubbed_;      // their payloads
};

}  // namespace cordon
