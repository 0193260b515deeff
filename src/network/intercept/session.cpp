#include "network/intercept/session.hpp"

#include <openssl/x509v3.h>

#include "network/proxy/http.hpp"

namespace cordon {
namespace {

using Ending = TlsStream::Ending;
using FilterState = HttpFilter::State;

// After this many, a busy session lets the others have their turn.
constexpr int kStepsInTurn = 16;
constexpr uint64_t kTickMs = 20, kLongestLingerMs = 10'000;
constexpr char kTlsHandshakeRecord = 22;
constexpr std::string_view kHttp2 = "h2", kHttp1 = "http/1.1";

std::string with_length(std::string_view protocol) {
  return static_cast<char>(protocol.size()) + std::string(protocol);
}

// Returns an extension of the client's hello, without the length that its list starts with.
std::optional<std::string_view> list_in_hello(SSL* connection, unsigned type) {
  const uint8_t* bytes = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(connection, type, &bytes, &size) != 1) return {};
  return std::string_view(reinterpret_cast<const char*>(bytes), size).substr(std::min(size, 2UL));
}

TlsContext make_context(const SSL_METHOD* method) {
  TlsContext context(from_openssl(SSL_CTX_new(method)));
  from_openssl(SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION));
  SSL_CTX_set_security_level(context.get(), 2);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_default_read_buffer_len(context.get(), size_t{96} << 10);
  // The first is the fastest where the processor has AES.
  from_openssl(SSL_CTX_set_ciphersuites(
      context.get(), "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"));
  return context;
}

}  // namespace

InterceptedSession::InterceptedSession(InterceptorState& shared, Handover handover,
                                       EventLoop::Handler on_closed)
    : shared_(shared),
      target_(handover.target),
      is_private_(handover.is_private),
      is_proxy_(handover.is_proxy),
      on_closed_(std::move(on_closed)),
      client_(shared.loop, std::move(handover.client), std::move(handover.already_read),
              [this] { advance(); }),
      server_(shared.loop, std::move(handover.server), "", [this] { advance(); }),
      next_turn_(shared.loop),
      tick_(shared.loop),
      patience_(shared.loop) {}

InterceptedSession& InterceptedSession::of(const SSL* connection) {
  return *static_cast<InterceptedSession*>(SSL_get_app_data(connection));
}

void InterceptedSession::make_contexts(InterceptorState& shared) {
  TlsContext for_servers = make_context(TLS_client_method());
  shared.trust.require_in(for_servers.get());
  TlsContext for_clients = make_context(TLS_server_method());
  SSL_CTX_set_options(for_clients.get(), SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_num_tickets(for_clients.get(), 0);
  // The handshake stops at the hello until the host has answered.
  const auto on_hello = [](SSL* connection, int*, void*) {
    InterceptedSession& self = of(connection);
    self.has_hello_ = true;
    return self.phase_ == Phase::kClientHello ? SSL_CLIENT_HELLO_RETRY : SSL_CLIENT_HELLO_SUCCESS;
  };
  SSL_CTX_set_client_hello_cb(for_clients.get(), on_hello, nullptr);
  const auto choose = [](SSL* connection, const uint8_t** chosen, uint8_t* size, const uint8_t*,
                         unsigned, void*) {
    const std::string& protocol = of(connection).protocol_;
    *chosen = bytes_of(protocol);
    *size = static_cast<uint8_t>(protocol.size());
    return protocol.empty() ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_set_alpn_select_cb(for_clients.get(), choose, nullptr);
  shared.for_servers = std::move(for_servers);
  shared.for_clients = std::move(for_clients);
}

void InterceptedSession::advance() try {
  for (int steps = 0; phase_ != Phase::kClosed && step(); ++steps) {
    if (steps == kStepsInTurn && phase_ != Phase::kClosed) {
      return next_turn_.set(0, [this] { advance(); });
    }
  }
  if (phase_ != Phase::kFiltering || awaits_tick_ || !filter_->wants_tick()) return;
  // While the client is behind, it is the relay that keeps the server waiting.
  if (!filter_->to_client.empty()) return;
  awaits_tick_ = true;
  tick_.set(kTickMs, [this] {
    awaits_tick_ = false;
    if (phase_ == Phase::kFiltering && filter_->to_client.empty()) filter_->tick();
    advance();
  });
} catch (const std::exception& error) {
  shared_.log.tell(
      concat("the relay dropped a connection to ", target_.text(), ": ", error.what()));
  close(true);
}

// Returns whether it got any further.
bool InterceptedSession::step() {
  switch (phase_) {
    case Phase::kOpening:
      return read_opening();
    case Phase::kClientHello:
      return read_client_hello();
    case Phase::kServerHandshake:
      return shake_server_hands();
    case Phase::kClientHandshake:
      return shake_client_hands();
    case Phase::kFiltering:
      return move();
    default:
      return wind_up();
  }
}

bool InterceptedSession::read_opening() {
  const auto first = client_.peek();
  if (!first) {
    if (server_.peek()) {
      RequestGate(shared_.policy, shared_.log, target_, false).deny("a protocol other than HTTP");
      close(true);
    } else if (client_.ending() != Ending::kNone || server_.ending() != Ending::kNone) {
      close(false);
    }
    return false;
  }
  const bool is_tls = *first == kTlsHandshakeRecord;
  gate_.emplace(shared_.policy, shared_.log, target_, is_tls || is_private_);
  if (!is_tls) {
    filter_ = make_http1_filter(*gate_, is_proxy_);
    phase_ = Phase::kFiltering;
    return true;
  }
  if (!shared_.for_clients) make_contexts(shared_);
  SSL* tls = client_.start_tls(shared_.for_clients.get());
  SSL_set_app_data(tls, this);
  SSL_set_accept_state(tls);
  phase_ = Phase::kClientHello;
  return true;
}

bool InterceptedSession::read_client_hello() {
  client_.shake_hands();
  if (client_.tls_error() != 0) gate_->deny("a malformed TLS hello");
  if (client_.ending() != Ending::kNone || (has_hello_ && !is_hello_for_target())) close(false);
  if (phase_ == Phase::kClosed || !has_hello_) return false;
  auto list =
      list_in_hello(client_.tls(), TLSEXT_TYPE_application_layer_protocol_negotiation).value_or("");
  while (!list.empty()) {
    const std::string_view protocol = list.substr(1, static_cast<uint8_t>(list[0]));
    if ((protocol == kHttp2 || protocol == kHttp1) && offered_.find(protocol) == kNotFound) {
      offered_ += with_length(protocol);
    }
    list.remove_prefix(1 + protocol.size());
  }
  start_server_handshake();
  return true;
}

bool InterceptedSession::is_hello_for_target() {
  constexpr size_t kTypeAndLength = 3;
  const auto list = list_in_hello(client_.tls(), TLSEXT_TYPE_server_name);
  const auto named =
      list ? canonical_host(list->substr(std::min(kTypeAndLength, list->size()))) : target_.host;
  if (named && HostPattern{target_.host}.covers(*named)) {
    name_ = *named;
    return true;
  }
  gate_->deny("a TLS hello that names another host");
  return false;
}

void InterceptedSession::start_server_handshake() {
  SSL* tls = server_.start_tls(shared_.for_servers.get());
  X509_VERIFY_PARAM* checks = SSL_get0_param(tls);
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (IpAddress::parse(name_)) {
    from_openssl(X509_VERIFY_PARAM_set1_ip_asc(checks, name_.c_str()));
  } else {
    from_openssl(X509_VERIFY_PARAM_set1_host(checks, name_.data(), name_.size()));
    from_openssl(SSL_set_tlsext_host_name(tls, name_.c_str()));
  }
  from_openssl(offered_.empty() ||
               SSL_set_alpn_protos(tls, bytes_of(offered_), offered_.size()) == 0);
  SSL_set_connect_state(tls);
  phase_ = Phase::kServerHandshake;
}

bool InterceptedSession::shake_server_hands() {
  const bool is_done = server_.shake_hands();
  if (!is_done && server_.ending() == Ending::kNone) {
    // A client sends nothing more before it is answered, so this only notices that it has gone.
    if (!client_.peek() && client_.ending() != Ending::kNone) close(false);
    return false;
  }
  const long verdict = SSL_get_verify_result(server_.tls());
  if (verdict != X509_V_OK) {
    failure_ = gate_->fail(concat("a certificate that cannot be trusted (",
                                  X509_verify_cert_error_string(verdict),
                                  "); if its authority is your own, name that in SSL_CERT_FILE "
                                  "where you start cordon"));
  } else if (!is_done || !SSL_get0_peer_certificate(server_.tls())) {
    failure_ = gate_->fail("no answer that completes a handshake of TLS 1.2 or later");
  }
  const uint8_t* chosen = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(server_.tls(), &chosen, &size);
  const bool is_http2 =
      failure_.empty() && std::string_view(reinterpret_cast<const char*>(chosen), size) == kHttp2;
  const std::string_view protocol = is_http2 ? kHttp2 : kHttp1;
  if (offered_.find(protocol) != kNotFound) protocol_ = protocol;
  shared_.authority.vouch_for(name_, client_.tls());
  phase_ = Phase::kClientHandshake;
  return true;
}

bool InterceptedSession::shake_client_hands() {
  if (!client_.shake_hands()) {
    if (client_.ending() == Ending::kNone) return false;
    shared_.log.note_distrust(target_.text(), client_.tls_error() >= SSL_AD_REASON_OFFSET);
    close(false);
    return false;
  }
  filter_ = !failure_.empty()     ? make_failed_filter(failure_)
            : protocol_ == kHttp2 ? make_http2_filter(*gate_)
                                  : make_http1_filter(*gate_, /*is_proxy=*/false);
  phase_ = Phase::kFiltering;
  return true;
}

bool InterceptedSession::move() {
  bool moved = move_from_client();
  if (filter_->state != FilterState::kBroken && server_.write(filter_->to_server)) {
    has_delivered_ = moved = true;
  }
  moved = move_from_server() || moved;
  if (filter_->state != FilterState::kBroken && client_.write(filter_->to_client)) moved = true;
  if (moved) filter_->produce();
  if (filter_->ends_to_server && filter_->to_server.empty()) server_.end_output(true);
  if (filter_->state == FilterState::kBroken) close(true);
  // A client that has gone may still have sent something that has yet to be read.
  if (phase_ == Phase::kFiltering && (filter_->state == FilterState::kFinished ||
                                      (client_.is_unwritable() && knows_client_ended_))) {
    phase_ = Phase::kClosing;
    return true;
  }
  return moved;
}

bool InterceptedSession::move_from_client() {
  if (knows_client_ended_ || !filter_->wants_from_client()) return false;
  const std::string_view bytes = client_.read(shared_.scratch);
  if (!bytes.empty()) {
    has_client_spoken_ = true;
    filter_->from_client(bytes);
  }
  if (client_.ending() == Ending::kNone) return !bytes.empty();
  knows_client_ended_ = true;
  // Node checks a certificate only after the handshake, and so do clients that pin a key.
  if (!has_client_spoken_ && client_.tls() && failure_.empty()) {
    shared_.log.note_distrust(target_.text(), /*is_certain=*/false);
  }
  filter_->client_ended();
  return true;
}

bool InterceptedSession::move_from_server() {
  if (knows_server_ended_ || !failure_.empty() || !filter_->wants_from_server()) return false;
  const std::string_view bytes = server_.read(shared_.scratch);
  if (!bytes.empty()) filter_->from_server(bytes);
  if (server_.ending() == Ending::kNone) return !bytes.empty();
  knows_server_ended_ = true;
  filter_->server_ended(/*is_reset=*/server_.ending() == Ending::kFailed);
  return true;
}

// To close a socket with unread bytes would reset it, and the client could lose its answer.
bool InterceptedSession::wind_up() {
  const bool delivered = server_.write(filter_->to_server);
  has_delivered_ = has_delivered_ || delivered;
  bool moved = client_.write(filter_->to_client) || delivered;
  if (filter_->to_server.empty()) server_.end_output(failure_.empty());
  const bool is_answered = filter_->to_client.empty() && client_.is_flushed();
  // A reply that ends where the connection does is no more complete than the server made it.
  if (is_answered) client_.end_output(server_.ending() != Ending::kAbrupt || !failure_.empty());
  moved = !client_.read(shared_.scratch).empty() || moved;
  moved = (failure_.empty() && !server_.read(shared_.scratch).empty()) || moved;
  if (is_answered && !is_delivering() && client_.ending() != Ending::kNone) {
    close(false);
  } else if (is_answered) {
    patience_.set(kLongestLingerMs, [this] { close(is_delivering()); });
  }
  return moved;
}

bool InterceptedSession::is_delivering() const {
  if (phase_ == Phase::kClosed || !filter_ || server_.is_unwritable()) return false;
  return !filter_->to_server.empty() || !server_.is_flushed() ||
         (phase_ == Phase::kFiltering && (!knows_client_ended_ || filter_->holds_upload()));
}

bool InterceptedSession::continue_delivery() {
  if (!is_delivering()) return false;
  server_.try_writing();
  advance();
  return std::exchange(has_delivered_, false);
}

void InterceptedSession::abandon() {
  if (!is_delivering()) return;
  shared_.log.tell(
      concat("the run ended before ", target_.text(), " had taken all that was sent to it"));
  close(true);
}

// It is destroyed on a later turn, when none of its own functions is running.
void InterceptedSession::close(bool reset) {
  if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
  if (reset) {
    client_.reset_on_close();
    server_.reset_on_close();
  }
  next_turn_.set(0, on_closed_);
}

}  // namespace cordon
