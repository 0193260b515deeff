#pragma once

#include <functional>
#include <optional>
#include <string>

#include "network/dns/host_resolver.hpp"
#include "network/proxy/dialer.hpp"
#include "network/proxy/flow.hpp"
#include "network/proxy/handover.hpp"
#include "network/proxy/inspector.hpp"
#include "network/proxy/journal.hpp"
#include "secrets/redactor.hpp"

namespace cordon {

// All of a relay's connections share this.
struct RelayState {
  RelayState(const Policy::Network& network, int channel);

  // Logs a host that the policy does not list, and returns the words for it.
  std::string deny_unlisted(const Endpoint& endpoint);
  // Counts one more refusal, and returns whether too many have come without a pause.
  bool is_flood_of_refused_tunnels();

  AllowList allowed;
  InspectedHosts inspected;
  Fd interceptor;  // takes the connections to those hosts
  std::optional<UpstreamProxy> proxy;
  std::shared_ptr<const SecretForms> proxy_password;  // as a request carries it
  Journal journal;
  EventLoop loop;
  HostResolver resolver{loop};
  FlowBuffers buffers;
  uint64_t tunnels_refused = 0, tunnel_refused_at = 0;
};

// Serves one client, from the check of where it wants to go until both ends have closed.
class Connection {
 public:
  // `on_closed` may destroy it.
  Connection(RelayState& shared, Fd client, EventLoop::Handler on_closed);

  // One of these starts it.
  void lead_to(const Endpoint& target);
  void act_as_proxy(std::string_view already_read = {});
  void lead_inside(Dialer::Source sandbox, uint16_t port);

  // Returns whether bytes that the command sent may still be on their way.
  bool is_delivering() const;
  // Sends more of those bytes. Returns whether any have been taken since the last call.
  bool continue_delivery();
  // Call it when the relay ends. A peer that has not had all the bytes is reset, so that it cannot
  // take a part for the whole.
  void abandon();

 private:
  enum class Phase {
    kAwaitingRequest,  // the client has yet to tell its proxy where to go
    kLeavingServer,    // it wants another host, and the last one has yet to finish its answer
    kDialing,
    kAwaitingProxy,  // for the upstream proxy's answer to CONNECT
    kRelaying,
    kClosed,
  };

  void log_unanswered();
  void dial_target();
  void check_addresses(const HostResolver::Answer& answer);
  void dial(const HostResolver::Answer& answer, uint16_t port, Dialer::Source source = tcp_socket);
  void take_server(Watched server, int error);
  void read_proxy_answer();
  void start_relaying();
  void hand_over();

  void advance();
  bool move_from_client();
  bool move_from_server();
  bool read_forwarded_answer();
  bool inspect();
  void pass_on_ends();

  void act_on(const Inspector::Route& route);
  void act_on(const Inspector::WrongName& wrong);
  void act_on(const Inspector::Unreadable& unreadable);
  void act_on(const Inspector::WantsTls& request);
  void deny(const Endpoint& what, const std::string& message);
  void fail(std::string_view reason);
  void reject(std::string_view status, std::string_view message);
  void close(bool reset);

  RelayState& shared_;
  EventLoop::Handler on_closed_;
  Phase phase_ = Phase::kAwaitingRequest;
  Watched client_, server_;
  Flow up_, down_;
  bool ended_to_server_ = false, ended_to_client_ = false;  // the other side's end was passed on
  std::optional<Inspector> inspector_;                      // none for a published port
  Endpoint target_;
  AllowList::Permit permit_ = AllowList::Permit::kNone;
  bool awaits_tunnel_ = false;  // the client waits for the answer to its CONNECT
  bool through_proxy_ = false, forwards_requests_ = false;
  std::optional<Endpoint> unanswered_;  // forwarded to the upstream proxy, and not yet logged
  std::string proxy_answer_;
  // A proxy may repeat a request, password and all, in an error page or the answer to a TRACE.
  std::optional<InPlaceRedactor> redactor_;
  HostResolver::Request look_up_;
  Dialer dialer_;
  Timer next_turn_;
};

}  // namespace cordon
