#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "network/proxy/http.hpp"
#include "policy/hosts.hpp"

namespace cordon {

// Reads what a client sends on one connection, and lets through only what is meant for the host
// that was allowed. One address may serve many hosts, told apart by the TLS name or the Host header
// of each request. Other protocols pass, except on the web's ports. It does no input or output.
class Inspector {
 public:
  // The client asks its proxy for another host. Call set_destination() before next().
  struct Route {
    Endpoint to;
    bool tunnel;
  };
  struct WrongName {
    std::optional<Endpoint> named;  // unset if it is not even a name
  };
  struct Unreadable {
    std::string_view what;
  };
  // The client asks its proxy to speak TLS for it.
  struct WantsTls {
    Endpoint to;
  };
  using Finding = std::variant<Route, WrongName, Unreadable, WantsTls>;

  struct Destination {
    Endpoint target;
    bool is_private = false;
    // If requests go to an upstream proxy as they are, this is its Proxy-Authorization, or "".
    std::optional<std::string> forward_with;
  };

  // This one is for a client that thinks it is talking to the host itself.
  Inspector() = default;
  static Inspector for_proxy();

  void set_destination(Destination destination);
  void receive(std::string_view bytes) { held_ += bytes; }
  // Appends what may be sent on to `cleared`, until it needs more bytes or has found something.
  std::optional<Finding> next(std::string& cleared);

  // Returns how many of the next bytes may pass unseen. Call skip() with how many did.
  uint64_t unchecked() const;
  void skip(uint64_t count);

  // Gives up what it has received and not cleared.
  std::string take_unread() { return std::exchange(held_, {}); }

  bool is_proxy() const { return is_proxy_; }
  bool speaks_http() const { return state_ == State::kHead; }
  bool speaks_tls() const { return state_ == State::kTls; }

 private:
  enum class State {
    kOpening,
    kFirstLine,
    kOddLine,
    kLines,
    kTls,
    kHead,
    kChunkSize,
    kChunkEnd,
    kTrailer,
    kOpaque
  };

  // Each of these returns whether it got any further.
  bool step(std::string& cleared);
  bool read_opening(std::string& cleared);
  bool read_first_line(std::string& cleared);
  bool read_odd_line(std::string& cleared);
  bool read_loose_line(std::string& cleared);
  bool read_tls_hello();
  bool read_head(std::string& cleared);
  bool read_chunk_line(std::string& cleared);

  bool admits_other_protocols() const;
  bool pass_unfinished_line(std::string& cleared);
  bool is_routed(const RequestHead& head, size_t length);
  bool check_name(std::optional<Endpoint> named);
  std::string rewritten(const RequestHead& head) const;
  std::string_view unread() const { return std::string_view(held_).substr(read_); }
  void consume(size_t count);
  void pass(size_t count, std::string& cleared);
  bool stop(Finding finding);
  bool wait_within_limit(std::string_view what);

  State state_ = State::kOpening;
  bool is_proxy_ = false;
  Destination destination_;
  std::optional<Finding> finding_;
  std::string held_;
  size_t read_ = 0;      // of `held_`, dealt with
  size_t searched_ = 0;  // of the unread bytes, known to hold no end of a line or head
  size_t sent_ = 0;      // of the unread bytes, cleared before they were known to be HTTP
  uint64_t body_ = 0;    // bytes of a body or chunk that are still to come
  size_t words_ = 0;     // in the searched part of an odd line
  size_t least_hello_size_ = 0;
  bool in_first_word_ = true;
  bool line_was_cut_ = false;
  bool asked_to_upgrade_ = false;
};

}  // namespace cordon
