#include "network/relay_server.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/units.hpp"
#include "confine/lockdown.hpp"
#include "network/connection.hpp"
#include "network/gateway.hpp"
#include "plan/plan.hpp"
#include "supervise/name_server.hpp"

namespace cordon {
namespace {

constexpr size_t kMostConnections = 8192;
constexpr size_t kMostNames = 16'384;
constexpr int kSpareDescriptors = 64;  // for dialling, pipes and look-ups
constexpr int kQuietMs = 1000;
constexpr uint64_t kLongestDeliveryMs = 5000;

// Returns how many descriptors the process may have.
int raise_descriptor_limit() {
  rlimit limit{};
  check(getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  limit.rlim_cur = limit.rlim_max;
  check(setrlimit(RLIMIT_NOFILE, &limit), "raise the descriptor limit");
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT32_MAX));
}

bool lacks_ipv6(const SystemError& error) {
  return error.code() == EAFNOSUPPORT || error.code() == EADDRNOTAVAIL;
}

class RelayServer {
 public:
  RelayServer(RelayJob job, int channel) : job_(std::move(job)), board_(job_.network, channel) {
    watch(Fd(check(fcntl(channel, F_DUPFD_CLOEXEC, 3), "copy a descriptor")),
          [this] { stopping_ = true; });
    if (job_.proxy) {
      accept_on(std::move(job_.proxy),
                [this](Connection& connection) { connection.act_as_proxy(job_.authorization); });
      return;
    }
    // While the sandbox is being built.
    if (has_way_out(job_.network)) {
      accept_on(gateway_.emplace().listen(ip(kGatewayAddress), kProxyPort),
                [](Connection& connection) { connection.act_as_proxy(""); });
    }
    Message given = receive_message(channel);
    sandbox_ = NetworkNamespace(std::move(given.descriptors.at(0)));
    for (const auto& text : job_.network.publish) publish(publication_of(text));
    if (!gateway_) return;
    open_way_out(*gateway_);
    answer_look_ups(given.descriptors.size() > 1 ? std::move(given.descriptors[1])
                                                 : make_name_server());
  }

  void run() {
    board_.journal.note({RelayEvent::kReady});
    while (!stopping_) board_.loop.turn();
    watched_.front().release();
    deliver_the_rest();
    for (auto& connection : connections_) {
      if (connection) connection->settle_log();
    }
    board_.journal.note({RelayEvent::kFinished});
  }

 private:
  using Start = std::function<void(Connection&)>;

  void watch(Fd fd, EventLoop::Handler handler) {
    watched_.emplace_back(board_.loop, std::move(fd), EPOLLIN, std::move(handler));
  }

  void accept_on(Fd listener, Start start) {
    const int number = listener.get();
    starts_[number] = std::move(start);
    watch(std::move(listener), [this, number] { accept_one(number); });
  }

  void accept_one(int listener) {
    Fd client(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client) return;
    // The lowest free number is used, so a high one means that few are left.
    if (connections_.size() >= kMostConnections ||
        client.get() > descriptors_ - kSpareDescriptors) {
      reset_on_close(client.get());
      return board_.journal.note({RelayEvent::kTrouble, "",
                                  concat("the relay is full at ", connections_.size(),
                                         " open connections, and resets further ones")});
    }
    const auto place = connections_.emplace(connections_.end());
    starts_[listener](
        place->emplace(board_, std::move(client), [this, place] { connections_.erase(place); }));
  }

  // `supply` is the sandbox's, or null for the host's loopback.
  void accept_on_loopback(SocketSupply* supply, const std::vector<IpAddress>& addresses,
                          uint16_t port, const Start& start) {
    for (const IpAddress& address : addresses) {
      try {
        Fd listener = supply ? supply->take(address.is_v4()) : tcp_socket(address.is_v4());
        listen_at(check(listener.get(), "make a socket"), {address, port});
        accept_on(std::move(listener), start);
      } catch (const SystemError& error) {
        // Inside, "localhost" and its addresses may each have been allowed.
        const bool is_repeat = supply && error.code() == EADDRINUSE;
        if (!is_repeat && (address.is_v4() || !lacks_ipv6(error))) throw;
      }
    }
  }

  void publish(Publication wanted) try {
    if (!published_.insert(wanted.host_port).second) return;
    accept_on_loopback(nullptr, loopback_addresses(), wanted.host_port,
                       [this, port = wanted.port](Connection& connection) {
                         connection.lead_inside(inside_, port);
                       });
  } catch (const SystemError& error) {
    throw Refusal(concat("--publish: ", error.what()),
                  concat("name a free port above 1023, as in --publish HOST_PORT:", wanted.port));
  }

  static Start leading_to(const Endpoint& target) {
    return [target](Connection& connection) { connection.lead_to(target); };
  }

  void open_way_out(Gateway& gateway) {
    gateway.connect(sandbox_);
    for (const Endpoint& target : board_.allowed.fixed_endpoints()) {
      const auto address = IpAddress::parse(target.host);
      if (!address || is_loopback_host(target.host)) {
        accept_on_loopback(&inside_, address ? std::vector{*address} : loopback_addresses(),
                           target.port, leading_to(target));
      } else if (address->is_v4() || gateway.has_ipv6()) {
        accept_on(gateway.listen(*address, target.port), leading_to(target));
      }
    }
    for (Fd& watcher : gateway.take_refusal_watchers()) {
      const int number = watcher.get();
      watch(std::move(watcher), [this, number] { log_refusals(number); });
    }
  }

  void answer_look_ups(Fd socket) {
    const int name_server = socket.get();
    watch(std::move(socket), [this, name_server] {
      answer_look_up(name_server, [this](const std::string& name) { return addresses_of(name); });
    });
  }

  Fd make_name_server() const {
    Fd server;
    sandbox_.visit([&] {
      server = Fd(check(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
      SocketAddress address(ip(kNameServer), 53);
      check(bind(server.get(), address.raw(), address.size), "bind", kNameServer);
    });
    return server;
  }

  // No query goes any further: the real look-up waits for a connection.
  std::vector<IpAddress> addresses_of(const std::string& name) {
    if (const auto known = stand_ins_.find(name); known != stand_ins_.end()) return known->second;
    const bool is_name = canonical_host(name) == name && !IpAddress::parse(name);
    if (is_name && is_loopback_host(name)) return loopback_addresses();
    const auto ports = is_name ? board_.allowed.ports_of(name) : AllowList::Ports();
    if (!ports.empty()) return make_stand_ins(name, ports);
    if (is_name && !name.ends_with(".arpa")) board_.deny_unlisted({name});
    return {};
  }

  std::vector<IpAddress> make_stand_ins(const std::string& name, const AllowList::Ports& ports) {
    const size_t needed = starts_.size() + 2 * ports.size();
    if (!gateway_ || stand_ins_.size() >= kMostNames ||
        needed > static_cast<size_t>(descriptors_ / 2)) {
      board_.journal.note({RelayEvent::kLost, "",
                           concat("the relay is full at ", stand_ins_.size(),
                                  " host names, and answers no further ones")});
      return {};
    }
    auto addresses = gateway_->stand_ins(static_cast<uint16_t>(stand_ins_.size()));
    for (const IpAddress& address : addresses) {
      names_[address.text()] = name;
      for (const auto& [port, permit] : ports) {
        accept_on(gateway_->listen(address, port), leading_to({name, port}));
      }
    }
    return stand_ins_[name] = addresses;
  }

  void log_refusals(int watcher) {
    for (int count = 0; count < 256; ++count) {
      const auto refused = read_refusal(watcher);
      if (!refused) break;
      Endpoint target{refused->address().text(), refused->port()};
      if (const auto name = names_.find(target.host); name != names_.end()) {
        target.host = name->second;
      }
      if (board_.allowed.permit(target) == AllowList::Permit::kNone) board_.deny_unlisted(target);
    }
    if (has_missed_refusals(watcher)) {
      board_.journal.note(
          {RelayEvent::kLost, "", "connections were refused faster than they could be logged"});
    }
  }

  // A command may send something and exit at once, as it could without a relay.
  void deliver_the_rest() {
    const auto is_delivering = [](const auto& connection) { return connection->is_delivering(); };
    const uint64_t deadline = monotonic_ms() + kLongestDeliveryMs;
    while (monotonic_ms() < deadline) {
      const bool waits = std::any_of(connections_.begin(), connections_.end(), is_delivering);
      if (!board_.loop.turn(waits ? kQuietMs : 0)) break;
    }
  }

  RelayJob job_;
  Switchboard board_;
  const int descriptors_ = raise_descriptor_limit();
  NetworkNamespace sandbox_{Fd()};
  SocketSupply inside_{sandbox_};
  std::optional<Gateway> gateway_;
  std::list<Watched> watched_;   // the channel first
  std::map<int, Start> starts_;  // by listener
  std::list<std::optional<Connection>> connections_;
  std::map<std::string, std::vector<IpAddress>> stand_ins_;  // by name
  std::map<std::string, std::string> names_;                 // by stand-in
  std::set<uint16_t> published_;
  bool stopping_ = false;
};

}  // namespace

void serve_relay(RelayJob job, int channel) try {
  // It ends with the supervisor, and not of the signals that are meant for the command.
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the relay to the supervisor");
  sigset_t all;
  sigfillset(&all);
  check(sigprocmask(SIG_SETMASK, &all, nullptr), "block the signals");
  close_all_but({0, 1, 2, channel, job.proxy.get()});
  RelayServer server(std::move(job), channel);
  server.run();
  _exit(0);
} catch (const Refusal& refusal) {
  Journal(channel).note({RelayEvent::kRefused, refusal.what(), refusal.fix()});
  _exit(1);
} catch (const std::exception& error) {
  Journal(channel).note({RelayEvent::kFailed, "", error.what()});
  _exit(1);
}

}  // namespace cordon
