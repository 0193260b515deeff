#pragma once

#include "network/intercept/authority.hpp"
#include "network/intercept/host_trust.hpp"
#include "network/intercept/http_filter.hpp"
#include "network/intercept/tls_stream.hpp"
#include "network/proxy/handover.hpp"

namespace cordon {

// All of the interceptor's sessions share this.
struct InterceptorState {
  Authority authority;
  HostTrust trust;
  RequestPolicy policy;
  RequestLog log;
  EventLoop loop;
  TlsContext for_clients, for_servers;  // made when they are first needed
  std::vector<char> scratch;
};

// Serves one client over the connection that the relay has made to its host.
//
//   client ── hello ──►│
//                      │── hello, with the client's choice of HTTP/2 and HTTP/1.1 ──► host
//                      │◄── certificate, which is checked, and the host's choice ────
//          ◄── the run's certificate, and the same choice
//          ◄────────── an HttpFilter ──────────►
class InterceptedSession {
 public:
  // `on_closed` may destroy it.
  InterceptedSession(InterceptorState& shared, Handover handover, EventLoop::Handler on_closed);

  void advance();
  // These three are as in Connection.
  bool is_delivering() const;
  bool continue_delivery();
  void abandon();

 private:
  enum class Phase {
    kOpening,
    kClientHello,
    kServerHandshake,
    kClientHandshake,
    kFiltering,
    kClosing,  // what is left for each side goes out, and what the client sends is dropped
    kClosed,
  };

  static void make_contexts(InterceptorState& shared);
  static InterceptedSession& of(const SSL* connection);
  bool step();
  bool read_opening();
  bool read_client_hello();
  bool is_hello_for_target();
  void start_server_handshake();
  bool shake_server_hands();
  bool shake_client_hands();
  bool move();
  bool move_from_client();
  bool move_from_server();
  bool wind_up();
  void close(bool reset);

  InterceptorState& shared_;
  const Endpoint target_;
  const bool is_private_, is_proxy_;
  EventLoop::Handler on_closed_;
  Phase phase_ = Phase::kOpening;
  TlsStream client_, server_;
  std::string name_;     // that the client asked for
  std::string offered_;  // the protocols that the client and the relay both speak, as ALPN has them
  std::string protocol_;  // the one that the host chose
  std::string failure_;   // why the host cannot be used
  std::optional<RequestGate> gate_;
  std::unique_ptr<HttpFilter> filter_;
  bool has_hello_ = false, has_client_spoken_ = false, has_delivered_ = false;
  bool knows_client_ended_ = false, knows_server_ended_ = false, awaits_tick_ = false;
  Timer next_turn_, tick_, patience_;
};

}  // namespace cordon
