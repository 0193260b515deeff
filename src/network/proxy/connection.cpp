#include "network/proxy/connection.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

using Permit = AllowList::Permit;

// After this many, a busy connection lets the others have their turn.
constexpr int kMovesInTurn = 8;
constexpr std::string_view kForbidden = "403 Forbidden";
constexpr std::string_view kTunnelOpened = "HTTP/1.1 200 Connected\r\n\r\n";
// This is a fatal access_denied alert.
constexpr std::string_view kTlsDenial{"\x15\x03\x03\x00\x02\x02\x31", 7};

std::string authorization_for(const UpstreamProxy& proxy) {
  return proxy.credentials.empty() ? "" : basic_authorization(proxy.credentials);
}

std::string connect_request(const Endpoint& target, const UpstreamProxy& proxy) {
  const std::string authorization = authorization_for(proxy);
  return concat("CONNECT ", target.text(), " HTTP/1.1\r\nHost: ", target.text(), "\r\n",
                authorization.empty() ? "" : "Proxy-Authorization: " + authorization + "\r\n",
                "\r\n");
}

std::string explain_address(const Endpoint& target, const IpAddress& address) {
  const std::string cause =
      concat("denied ", target.text(), ", which resolves to ", address.text());
  if (may_dial(target, Permit::kPrivate, address)) {
    return concat(cause, ", not a public address; allow it with --allow-private ",
                  shell_quote(target.text()));
  }
  const std::string option = option_to_allow({address.text(), target.port});
  return concat(cause, ", where no name may lead",
                option.empty() ? "" : "; allow the address itself with " + option);
}

}  // namespace

RelayState::RelayState(const Policy::Network& network, int channel)
    : allowed(network), inspected(network), journal(channel) {
  if (!network.proxy) return;
  proxy = upstream_proxy_of(*network.proxy);
  if (const std::string header = authorization_for(*proxy); !header.empty()) {
    proxy_password = std::make_shared<SecretForms>(Strings{header.substr(0, header.find('='))});
  }
}

std::string RelayState::deny_unlisted(const Endpoint& endpoint) {
  std::string option = option_to_allow(endpoint);
  // Without its port, the option would also lift the rules of a built-in policy.
  if (option.starts_with("--allow ") && inspected.contains(endpoint, allowed)) {
    option = "--allow " + shell_quote(endpoint.text());
  }
  for (const auto& [port, permit] : allowed.ports_of(endpoint.host)) {
    if (permit == Permit::kPrivate) option = "--allow-private " + shell_quote(endpoint.text());
  }
  const std::string advice = allowed.is_denied(endpoint) ? ", as --deny says"
                             : option.empty()            ? ""
                                                         : "; allow it with " + option;
  std::string message = concat("denied ", endpoint.text(), advice);
  journal.note({RelayEvent::kDenied, endpoint.text(), message});
  return message;
}

// Node asks again without end if a request that it had queued is refused a tunnel. A reset stops
// it.
bool RelayState::is_flood_of_refused_tunnels() {
  constexpr uint64_t kMostInRow = 32, kPauseMs = 2000;
  const uint64_t now = monotonic_ms();
  if (now - std::exchange(tunnel_refused_at, now) > kPauseMs) tunnels_refused = 0;
  return ++tunnels_refused > kMostInRow;
}

Connection::Connection(RelayState& shared, Fd client, EventLoop::Handler on_closed)
    : shared_(shared),
      on_closed_(std::move(on_closed)),
      client_(shared.loop, std::move(client), Watched::kChanges, [this] { advance(); }),
      up_(client_, server_, shared.buffers),
      down_(server_, client_, shared.buffers),
      dialer_(shared.loop),
      next_turn_(shared.loop) {
  // A new client has usually spoken already, and can be answered.
  client_.assume(EV_READ | EV_WRITE);
}

void Connection::lead_to(const Endpoint& target) {
  inspector_.emplace();
  target_ = target;
  dial_target();
}

void Connection::act_as_proxy(std::string_view already_read) {
  inspector_ = Inspector::for_proxy();
  inspector_->receive(already_read);
  if (inspect()) advance();
}

void Connection::lead_inside(Dialer::Source sandbox, uint16_t port) {
  phase_ = Phase::kDialing;
  target_.port = port;
  dial({loopback_addresses()}, port, std::move(sandbox));
}

bool Connection::is_delivering() const {
  if (phase_ == Phase::kClosed) return false;
  return inspector_ ? !ended_to_server_ && up_.state() != Flow::State::kUnwritable
                    : !ended_to_client_;
}

bool Connection::continue_delivery() {
  if (!is_delivering() || !server_) return false;
  // The kernel reports room only once there is a lot of it.
  (inspector_ ? server_ : client_).assume(EV_WRITE);
  advance();
  return (inspector_ ? up_ : down_).has_moved();
}

void Connection::abandon() {
  if (!is_delivering()) return log_unanswered();
  if (target_.port != 0) {
    const std::string peer =
        inspector_ ? target_.text() : concat("a client of port ", target_.port);
    shared_.journal.note(
        {RelayEvent::kTrouble, peer,
         concat("the run ended before ", peer, " had taken all that was sent to it")});
  }
  close(true);
}

// A host counts as reached if the upstream proxy has not answered for it: it may have sent the
// request on.
void Connection::log_unanswered() {
  if (unanswered_) shared_.journal.note({RelayEvent::kReached, unanswered_->text()});
  unanswered_.reset();
}

// The list comes first, so that a name which is not on it never reaches a name server.
void Connection::dial_target() {
  phase_ = Phase::kDialing;
  permit_ = shared_.allowed.permit(target_);
  if (permit_ == Permit::kNone) return reject(kForbidden, shared_.deny_unlisted(target_));
  through_proxy_ = shared_.proxy && permit_ == Permit::kPublic;
  // Proxies commonly refuse CONNECT to port 80.
  forwards_requests_ = through_proxy_ && (target_.port == 80 || inspector_->is_proxy()) &&
                       !shared_.inspected.contains(target_, shared_.allowed);
  shared_.resolver.resolve(target_.host, look_up_,
                           [this](const auto& answer) { check_addresses(answer); });
}

void Connection::check_addresses(const HostResolver::Answer& answer) {
  for (const IpAddress& address : answer.addresses) {
    if (!may_dial(target_, permit_, address)) {
      return deny(target_, explain_address(target_, address));
    }
    if (shared_.allowed.is_denied({address.text(), target_.port})) {
      return deny(target_, concat("denied ", target_.text(), ", which resolves to ", address.text(),
                                  ", as --deny says"));
    }
  }
  if (!through_proxy_) return dial(answer, target_.port);
  if (answer.addresses.empty() && !shared_.allowed.is_named(target_)) {
    return deny(target_,
                concat("denied ", target_.text(), ", since only the proxy can tell whether ",
                       "it is public; allow it by name, with ", option_to_allow(target_)));
  }
  // Behind a proxy, public names often do not resolve at all.
  const Endpoint& proxy = shared_.proxy->endpoint;
  shared_.resolver.resolve(proxy.host, look_up_,
                           [this, port = proxy.port](const auto& found) { dial(found, port); });
}

void Connection::dial(const HostResolver::Answer& answer, uint16_t port, Dialer::Source source) {
  if (phase_ == Phase::kClosed) return;
  if (answer.addresses.empty()) return fail(answer.error);
  dialer_.dial(answer.addresses, port, std::move(source),
               [this](Watched server, int error) { take_server(std::move(server), error); });
}

void Connection::take_server(Watched server, int error) {
  if (phase_ == Phase::kClosed) return;
  if (!server) return inspector_ ? fail(error_text(error)) : close(true);
  server_ = std::move(server);
  server_.set_handler([this] { advance(); });
  if (through_proxy_ && !forwards_requests_) {
    phase_ = Phase::kAwaitingProxy;
    up_.queued = connect_request(target_, *shared_.proxy);
  } else {
    start_relaying();
  }
  advance();
}

void Connection::read_proxy_answer() {
  up_.flush();
  size_t length = 0;
  while (length == 0) {
    const std::string_view bytes = down_.read();
    if (down_.state() != Flow::State::kOpen || proxy_answer_.size() > kLongestHead) {
      return fail("it gave no answer");
    }
    if (bytes.empty()) return;
    length = head_length(proxy_answer_.append(bytes));
  }
  const unsigned status = parse_status(proxy_answer_).value_or(0);
  if (status / 100 != 2) return fail(concat("it answered with status ", status));
  start_relaying();
  down_.queued += std::exchange(proxy_answer_, {}).substr(length);
}

void Connection::start_relaying() {
  phase_ = Phase::kRelaying;
  if (!inspector_) return;
  if (shared_.inspected.contains(target_, shared_.allowed)) return hand_over();
  Inspector::Destination destination{target_, permit_ == Permit::kPrivate};
  redactor_.reset();
  if (forwards_requests_) {
    if (shared_.proxy_password) redactor_.emplace(shared_.proxy_password);
    destination.forward_with = authorization_for(*shared_.proxy);
    unanswered_ = target_;
  } else {
    shared_.journal.note({RelayEvent::kReached, target_.text()});
  }
  inspector_->set_destination(std::move(destination));
  if (std::exchange(awaits_tunnel_, false)) down_.queued += kTunnelOpened;
  inspect();
}

void Connection::hand_over() {
  shared_.journal.note({RelayEvent::kReached, target_.text()});
  if (std::exchange(awaits_tunnel_, false)) down_.queued += kTunnelOpened;
  SocketAddress peer;
  if (!down_.flush() || getpeername(server_.fd(), peer.raw(), &peer.size) < 0) return close(true);
  const Handover handover{.client = client_.take(),
                          .server = server_.take(),
                          .target = target_,
                          .is_private = permit_ == Permit::kPrivate &&
                                        scope_of(peer.address()) != AddressScope::kPublic,
                          .is_proxy = inspector_->is_proxy(),
                          .already_read = inspector_->take_unread()};
  if (!shared_.interceptor || !handover.send(shared_.interceptor.get())) {
    reset_on_close(handover.client.get());
  }
  close(false);
}

void Connection::advance() {
  if (phase_ == Phase::kAwaitingProxy) read_proxy_answer();
  for (int moves = 0; phase_ != Phase::kClosed; ++moves) {
    if (moves == kMovesInTurn) return next_turn_.set(0, [this] { advance(); });
    const bool sent = move_from_client();
    if (!move_from_server() && !sent) break;
  }
  if (phase_ != Phase::kClosed) pass_on_ends();
}

bool Connection::move_from_client() {
  if (phase_ != Phase::kRelaying && phase_ != Phase::kAwaitingRequest) return false;
  if (!up_.flush()) return false;
  if (const uint64_t most = inspector_ ? inspector_->unchecked() : UINT64_MAX; most > 0) {
    const size_t moved = up_.pass(most);
    if (inspector_) inspector_->skip(moved);
    return moved > 0;
  }
  const std::string_view bytes = up_.read();
  if (bytes.empty()) return false;
  inspector_->receive(bytes);
  return inspect();
}

bool Connection::move_from_server() {
  if (phase_ != Phase::kRelaying && phase_ != Phase::kLeavingServer) return false;
  if (!down_.flush()) return false;
  if (unanswered_) return read_forwarded_answer();
  if (!redactor_) return down_.pass(UINT64_MAX) > 0;
  const std::string_view bytes = down_.read();
  down_.queued += (*redactor_)(bytes);
  return !bytes.empty();
}

// Only 407 is surely the proxy's own answer. Any other may be the host's.
bool Connection::read_forwarded_answer() {
  const std::string_view bytes = down_.read();
  proxy_answer_ += bytes;
  if (bytes.find('\n') == std::string_view::npos && down_.state() == Flow::State::kOpen &&
      proxy_answer_.size() <= kLongestHead) {
    return !bytes.empty();
  }
  if (unanswered_ && parse_status(proxy_answer_) == 407U) {
    target_ = *unanswered_;
    unanswered_.reset();
    fail("it answered with status 407");
    return false;
  }
  log_unanswered();
  const std::string answer = std::exchange(proxy_answer_, {});
  down_.queued += redactor_ ? (*redactor_)(answer) : answer;
  return true;
}

bool Connection::inspect() {
  const auto finding = inspector_->next(up_.queued);
  if (finding) std::visit([this](const auto& found) { act_on(found); }, *finding);
  return phase_ != Phase::kClosed;
}

void Connection::pass_on_ends() {
  using enum Flow::State;
  const bool leaving = phase_ == Phase::kLeavingServer;
  if (up_.state() == kReset || down_.state() == kUnwritable) return close(true);
  if (phase_ == Phase::kAwaitingRequest && up_.state() == kEnded) return close(false);
  if (phase_ != Phase::kRelaying && !leaving) {
    if (client_.has_error()) close(true);
    return;
  }
  if (down_.state() == kReset) return close(true);
  const bool client_done =
      up_.state() == kUnwritable || ((leaving || up_.state() == kEnded) && up_.flush());
  const bool server_done = down_.state() == kEnded && down_.flush();
  if (server_done && leaving) {
    server_.close();
    ended_to_server_ = false;
    up_.queued.clear();
    up_.reopen();
    down_.reopen();
    return dial_target();
  }
  if (client_done && server_done) return close(false);
  if (client_done && !std::exchange(ended_to_server_, true)) shutdown(server_.fd(), SHUT_WR);
  if (server_done && !std::exchange(ended_to_client_, true)) shutdown(client_.fd(), SHUT_WR);
  // Nothing would read the error of a client that has finished sending and then gone.
  if (client_done && client_.has_error()) close(true);
}

void Connection::act_on(const Inspector::Route& route) {
  target_ = route.to;
  awaits_tunnel_ = route.tunnel;
  if (server_) {
    phase_ = Phase::kLeavingServer;
  } else {
    dial_target();
  }
}

void Connection::act_on(const Inspector::WrongName& wrong) {
  if (!wrong.named) return act_on(Inspector::Unreadable{"a TLS name that is no host name"});
  const std::string cause = concat("denied ", wrong.named->text(), ", named on a connection to ",
                                   target_.text(), "; connect to it by its own name");
  const std::string option = option_to_allow(*wrong.named);
  const bool needs_option =
      shared_.allowed.permit(*wrong.named) == Permit::kNone && !option.empty();
  deny(*wrong.named, needs_option ? concat(cause, ", and allow it with ", option) : cause);
}

void Connection::act_on(const Inspector::Unreadable& unreadable) {
  if (target_.host.empty()) {
    shared_.journal.note({RelayEvent::kTrouble, "", concat("the proxy refused ", unreadable.what)});
    return reject("400 Bad Request", unreadable.what);
  }
  deny(target_, concat("denied ", unreadable.what, " to ", target_.text(),
                       ", since the host that it is for cannot be checked"));
}

// Axios does this. So does BusyBox's wget, which reads only http_proxy, whatever the scheme.
void Connection::act_on(const Inspector::WantsTls& request) {
  if (shared_.allowed.permit(request.to) == Permit::kNone) {
    return reject(kForbidden, shared_.deny_unlisted(request.to));
  }
  deny(request.to, concat("denied ", request.to.text(),
                          ", since the client asked the proxy to speak TLS for it; let it connect "
                          "by itself, where the backend allows that, with --env http_proxy= "
                          "--env 'no_proxy=*'"));
}

void Connection::deny(const Endpoint& what, const std::string& message) {
  shared_.journal.note({RelayEvent::kDenied, what.text(), message});
  reject(kForbidden, message);
}

void Connection::fail(std::string_view reason) {
  const std::string message = concat(
      "cannot reach ", target_.text(),
      through_proxy_ ? " through the proxy " + shared_.proxy->endpoint.text() : "", ": ", reason);
  shared_.journal.note({RelayEvent::kTrouble, target_.text(), message});
  reject("502 Bad Gateway", message);
}

// Tells the client why, if it is known what it would understand.
void Connection::reject(std::string_view status, std::string_view message) {
  if (phase_ == Phase::kClosed) return;
  std::string answer;
  if (awaits_tunnel_ && shared_.is_flood_of_refused_tunnels()) return close(true);
  if (awaits_tunnel_ || inspector_->speaks_http()) {
    answer = http_error(status, message);
  } else if (inspector_->speaks_tls()) {
    answer = kTlsDenial;
  }
  down_.queued += answer;
  close(!down_.flush() || answer.empty());
}

// It is destroyed on a later turn, when none of its own functions is running.
void Connection::close(bool reset) {
  log_unanswered();
  phase_ = Phase::kClosed;
  for (Watched* socket : {&server_, &client_}) {
    if (reset && *socket) reset_on_close(socket->fd());
    socket->close();
  }
  next_turn_.set(0, on_closed_);
}

}  // namespace cordon
