#include "network/relay.hpp"

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/message.hpp"
#include "network/confinement.hpp"
#include "network/dns/transports.hpp"
#include "network/intercept/interceptor.hpp"
#include "network/intercept/sandbox_trust.hpp"
#include "network/netns/gateway.hpp"
#include "network/proxy/relay_server.hpp"
#include "policy/request_rules.hpp"
#include "supervise/name_server.hpp"

namespace cordon {
namespace {

constexpr size_t kMostNames = 16'384;
constexpr uint16_t kTypeMx = 15, kTypeTxt = 16, kTypeSrv = 33;

// A name such as _ldap._tcp.example.com holds records about example.com.
std::string host_described_by(std::string name) {
  for (int labels = 0; labels < 2 && name.starts_with('_'); ++labels) {
    name.erase(0, name.find('.') + 1);
  }
  return name;
}

// Opens the listeners that lead out of and into one sandbox's namespace. It waits on `channel` for
// the socket of the sandbox's name server, which also tells it the namespace.
class SandboxListeners {
 public:
  SandboxListeners(RelayServer& server, const Policy::Network& network, int channel)
      : server_(server), shared_(server.shared()) {
    // This work overlaps the building of the sandbox.
    if (has_egress(network)) {
      server_.accept_on(gateway_.emplace().listen(ip(kGatewayAddress), kProxyPort),
                        [](Connection& connection) { connection.act_as_proxy(); });
    }
    Fd name_server = std::move(receive_message(channel).descriptors.at(0));
    // A socket names the namespace, because init's entries in /proc are closed to an ordinary user.
    sandbox_ = NetworkNamespace::of_socket(name_server.get());
    for (const auto& text : network.publish) publish(publication_of(text));
    if (!gateway_) return;
    listen_for_egress(*gateway_);
    serve_names(*gateway_, std::move(name_server));
  }

 private:
  void serve_names(Gateway& gateway, Fd name_server) {
    set_option(name_server.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    dns_.serve_udp(std::move(name_server), /*has_tcp=*/listen_for_names_inside());
    // A listener at every address inside would take the TCP port from the command.
    for (Fd& socket : gateway.catch_look_ups(sandbox_)) dns_.serve_udp(std::move(socket), false);
    for (Fd& socket : gateway.catch_look_ups()) dns_.serve_udp(std::move(socket), true);
    dns_.serve_tcp(gateway.listen(ip("0.0.0.0"), kDnsPort));
    if (gateway.has_ipv6()) dns_.serve_tcp(gateway.listen(ip("::"), kDnsPort));
  }

  // Returns false if that address and port are allowed, and so lead to the host's.
  bool listen_for_names_inside() {
    if (contains(shared_.allowed.fixed_endpoints(), Endpoint{kNameServer, kDnsPort})) return false;
    Fd listener = inside_.take(/*v4=*/true);
    listen_at(check(listener.get(), "make a socket"), {ip(kNameServer), kDnsPort});
    dns_.serve_tcp(std::move(listener));
    return true;
  }

  void accept_inside(const IpAddress& address, const Endpoint& target) try {
    Fd listener = inside_.take(address.is_v4());
    listen_at(check(listener.get(), "make a socket"), {address, target.port});
    server_.accept_on(std::move(listener), leading_to(target));
  } catch (const SystemError& error) {
    // "localhost" and its addresses may each have been allowed.
    const bool is_repeat = error.code() == EADDRINUSE;
    if (!is_repeat && (address.is_v4() || !lacks_ipv6(error.code()))) throw;
  }

  void publish(Publication wanted) try {
    if (!published_.insert(wanted.host_port).second) return;
    for (Fd& listener : listen_on_loopback(wanted.host_port)) {
      server_.accept_on(std::move(listener), [this, port = wanted.port](Connection& connection) {
        connection.lead_inside([this](bool v4) { return inside_.take(v4); }, port);
      });
    }
  } catch (const SystemError& error) {
    throw Refusal(concat("--publish: ", error.what()),
                  concat("name a free port above 1023, as in --publish HOST_PORT:", wanted.port));
  }

  static RelayServer::Start leading_to(const Endpoint& target) {
    return [target](Connection& connection) { connection.lead_to(target); };
  }

  void listen_for_egress(Gateway& gateway) {
    std::vector<Fd> watchers = gateway.connect(sandbox_);
    for (const Endpoint& target : shared_.allowed.fixed_endpoints()) {
      const auto address = IpAddress::parse(target.host);
      if (!address || is_loopback_host(target.host)) {
        for (const IpAddress& own : address ? std::vector{*address} : loopback_addresses()) {
          accept_inside(own, target);
        }
      } else if (address->is_v4() || gateway.has_ipv6()) {
        server_.accept_on(gateway.listen(*address, target.port), leading_to(target));
      }
    }
    for (const auto& [port, permit] : shared_.allowed.ports_of_any_host()) {
      listen_for_any_host(gateway, ip("0.0.0.0"), port);
      if (gateway.has_ipv6()) listen_for_any_host(gateway, ip("::"), port);
    }
    for (Fd& watcher : watchers) {
      const int number = watcher.get();
      server_.watch(std::move(watcher), [this, number] { log_refusals(number); });
    }
  }

  void listen_for_any_host(Gateway& gateway, const IpAddress& every_address, uint16_t port) {
    if (port == kDnsPort) return;  // the name server has that one
    Fd listener = gateway.listen(every_address, port);
    const int number = listener.get();
    server_.watch(std::move(listener), [this, number] {
      Fd client = accept_client(number);
      if (!client) return;
      const Endpoint target = target_at(SocketAddress::of(client.get()));
      server_.admit(std::move(client), leading_to(target));
    });
  }

  // Returns what the command meant by an address of the gateway's.
  Endpoint target_at(const SocketAddress& address) const {
    const std::string text = address.address().text();
    const auto name = names_.find(text);
    return {name == names_.end() ? text : name->second, address.port()};
  }

  void answer(const std::string& query, const DnsTransports::Reply& reply) {
    const auto question = parse_dns_question(query);
    if (!question) return reply("");
    const std::string& name = question->name;
    const bool wants_records = contains(std::array{kTypeMx, kTypeTxt, kTypeSrv}, question->type);
    const std::string host = wants_records ? host_described_by(name) : name;
    // apt asks for _http before each download, and would be sent to a host that is not allowed.
    if (!wants_records || name.starts_with("_http") || !is_name(name) || !is_name(host) ||
        is_loopback_host(host) || shared_.allowed.ports_of(host).empty()) {
      return reply(dns_reply(query, [&](const auto&) { return addresses_of(host); }).value_or(""));
    }
    shared_.journal.note({RelayEvent::kReached, name});
    shared_.resolver.query(name, question->type, [query, reply, asked = *question](auto real) {
      reply(dns_reply_from(query, asked, real));
    });
  }

  static bool is_name(const std::string& text) {
    return canonical_host(text) == text && !IpAddress::parse(text);
  }

  // A query for addresses goes no further: the real look-up waits for a connection.
  std::vector<IpAddress> addresses_of(const std::string& name) {
    if (const auto known = substitutes_.find(name); known != substitutes_.end())
      return known->second;
    if (!is_name(name)) return {};
    if (is_loopback_host(name)) return loopback_addresses();
    const auto ports = shared_.allowed.ports_of(name);
    if (!ports.empty()) return make_substitutes(name, ports);
    if (!name.ends_with(".arpa")) shared_.deny_unlisted({name});
    return {};
  }

  std::vector<IpAddress> make_substitutes(const std::string& name, const AllowList::Ports& ports) {
    if (!gateway_ || next_number_ >= kMostNames || !server_.has_room_for(2 * ports.size())) {
      shared_.journal.note(
          {RelayEvent::kLost, "",
           "the relay holds all the host names that it can, and answers no further ones"});
      return {};
    }
    const bool is_public = std::ranges::all_of(
        ports, [](const auto& port) { return port.second == AllowList::Permit::kPublic; });
    const auto addresses = gateway_->substitutes(next_number_++, is_public);
    // An address that is allowed in its own right stands for no name.
    const auto is_listed = [&](const IpAddress& address) {
      return shared_.allowed.is_named(address.text());
    };
    if (std::ranges::any_of(addresses, is_listed)) return make_substitutes(name, ports);
    for (const IpAddress& address : addresses) {
      names_[address.text()] = name;
      for (const auto& [port, permit] : ports) {
        if (port != kDnsPort && shared_.allowed.ports_of_any_host().contains(port)) continue;
        server_.accept_on(gateway_->listen(address, port), leading_to({name, port}));
      }
    }
    return substitutes_[name] = addresses;
  }

  void log_refusals(int watcher) {
    for (int count = 0; count < 256; ++count) {
      const auto refused = read_refusal(watcher);
      if (!refused) break;
      const Endpoint target = target_at(*refused);
      if (shared_.allowed.permit(target) == AllowList::Permit::kNone) shared_.deny_unlisted(target);
    }
    if (has_missed_refusals(watcher)) {
      shared_.journal.note(
          {RelayEvent::kLost, "", "connections were refused faster than they could be logged"});
    }
  }

  RelayServer& server_;
  RelayState& shared_;
  NetworkNamespace sandbox_{Fd()};
  SocketSupply inside_{sandbox_};
  std::optional<Gateway> gateway_;
  DnsTransports dns_{server_, [this](const auto& query, const auto& to) { answer(query, to); }};
  std::map<std::string, std::vector<IpAddress>> substitutes_;  // by name
  std::map<std::string, std::string> names_;                   // by fake address
  std::set<uint16_t> published_;
  uint16_t next_number_ = 0;
};

}  // namespace

// The interceptor starts now, so that it makes its key while the sandbox is planned.
Relay::Relay(const Policy& policy, RelayOptions relay_options)
    : RelayProcess(policy.network, std::move(relay_options)), given_variables_(policy.environment) {
  if (!has_egress(network()) || !inspects_requests(network())) return;
  Fd connections, supervisor;
  std::tie(to_interceptor_, connections) = make_channel();
  std::tie(from_interceptor_, supervisor) = make_channel();
  start_beside({supervisor.get(), connections.get()}, [&](int journal) {
    become_interceptor(network(), options().facts->caller,
                       {supervisor.get(), connections.get(), journal});
  });
}

void Relay::amend(Plan& plan) {
  if (!has_egress(network())) return;
  if (from_interceptor_) {
    const auto words = receive_words(std::exchange(from_interceptor_, {}).get());
    if (!words) throw SystemError("make the run's certificate authority", ESRCH);
    authority_ = from_base64(words->at(0)).value();
  }
  if (!authority_.empty()) add_trust(authority_, given_variables_, *options().facts, plan);
  // http_proxy stays unset: BusyBox's wget would ask that proxy to speak TLS, and works without
  // one.
  for (const char* name : {"https_proxy", "HTTP_PROXY", "HTTPS_PROXY"}) {
    plan.environment.try_emplace(name, concat("http://", kGatewayAddress, ":", kProxyPort));
  }
  bypass_proxy(plan.environment, "localhost,127.0.0.1,::1,0.0.0.0,cordon");
}

void Relay::on_launch() {
  if (has_started()) return;
  start({to_interceptor_ ? to_interceptor_.get() : 0}, [this](int channel) {
    forget_host_secrets(network());
    RelayServer server(network(), channel);
    SandboxListeners listeners(server, network(), channel);
    if (to_interceptor_) server.use_interceptor(std::move(to_interceptor_));
    server.serve(confine_relay);
    server.finish();
  });
  to_interceptor_.reset();
}

void Relay::attach(const BuiltSandbox& sandbox) {
  on_launch();
  send_message(descriptor(), "serve", std::array{sandbox.name_server.get()});
  await_ready();
  if (has_egress(network())) sandbox.name_server.reset();
}

void bypass_proxy(std::map<std::string, std::string>& environment, std::string_view hosts) {
  for (const char* name : {"no_proxy", "NO_PROXY"}) {
    std::string& direct = environment[name];
    if (direct != "*") direct += concat(direct.empty() ? "" : ",", hosts);
  }
}

}  // namespace cordon
