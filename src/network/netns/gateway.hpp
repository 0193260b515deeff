#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "network/netns/links.hpp"
#include "network/proxy/sockets.hpp"

//   the sandbox's namespace          the gateway's namespace           the host's
//   command ──► relay0 ═══ veth ═══► every address is local:
//                                    a listener for each allowed  ──►  relay ──► the real host
//                                    address and port
//
// The gateway has no other link and forwards nothing, so a packet ends at one of the relay's
// listeners or is refused. Being outside the sandbox, they take no port from the command.
namespace cordon {

// Clients that use the proxy variables connect here.
inline constexpr std::string_view kGatewayAddress = "198.18.0.1";
inline constexpr uint16_t kProxyPort = 3128;
inline constexpr uint16_t kDnsPort = 53;

class Gateway {
 public:
  Gateway();
  // Links it to the sandbox. Returns a raw socket for each family, which sees every connection that
  // the gateway refuses.
  std::vector<Fd> connect(const NetworkNamespace& sandbox);

  bool has_ipv6() const { return has_ipv6_; }
  // Returns the addresses that stand for the name with this number: IPv4, then any IPv6.
  std::vector<IpAddress> substitutes(uint16_t number, bool is_public) const;
  // Returns UDP sockets that get the DNS queries for any server on one side of the link. The host
  // may replace the sandbox's resolv.conf with its own, and some clients have servers built in.
  std::vector<Fd> catch_look_ups(const NetworkNamespace& side) const;
  std::vector<Fd> catch_look_ups() const { return catch_look_ups(namespace_); }
  Fd listen(const IpAddress& address, uint16_t port);

 private:
  NetworkNamespace namespace_ = NetworkNamespace::create();
  Links links_{namespace_};
  SocketSupply sockets_{namespace_};
  bool has_ipv6_ = false;
};

// Returns where the next refused connection was to go, if a watcher holds one.
std::optional<SocketAddress> read_refusal(int watcher);
// Returns whether a watcher missed some because it was not read in time.
bool has_missed_refusals(int watcher);

}  // namespace cordon
