#include "network/netns/gateway.hpp"

#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include <array>

#include "base/error.hpp"

namespace cordon {
namespace {

// The gateway uses the ranges for benchmarks and unique local addresses, which have no public host.
constexpr std::string_view kGatewayAddressV6 = "fd63:6f72:646f::1";
// Many clients refuse a public name that has a private address. These ranges count as public, and
// no public service is in them. Like all the others, they end at the gateway.
constexpr std::string_view kPublicRange = "28.198.0.0", kPublicRangeV6 = "3c63:6f72:646f::";
constexpr uint16_t kFirstFakeAddress = 255;  // after the gateway's own
constexpr int kOuterLink = 100, kInnerLink = 101;

// Makes a raw socket that gets the resets which answer a SYN: RST and ACK, with sequence number 0.
Fd make_refusal_watcher(bool v4) {
  Fd watcher(
      check(socket(v4 ? AF_INET : AF_INET6, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP),
            "make a raw socket"));
  // An IPv4 raw socket sees the IP header too.
  constexpr sock_filter kSkipHeader = BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0);
  constexpr sock_filter kSkipNothing = BPF_STMT(BPF_LDX | BPF_IMM, 0);
  std::array<sock_filter, 7> program{{
      v4 ? kSkipHeader : kSkipNothing,
      BPF_STMT(BPF_LD | BPF_B | BPF_IND, 13),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_IND, 4),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, 128),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  const sock_fprog filter{program.size(), program.data()};
  check(setsockopt(watcher.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter),
        "filter a socket");
  set_option(watcher.get(), SOL_SOCKET, SO_BINDTOIFINDEX, kInnerLink);
  set_option(watcher.get(), SOL_SOCKET, SO_RCVBUF, 4 << 20);
  return watcher;
}

Fd make_wildcard_name_server(bool v4) {
  Fd server(check(socket(v4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                  "make a socket"));
  // A server of the command's own can still take a more exact address.
  set_option(server.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(server.get(), IPPROTO_IP, IP_FREEBIND, 1);
  set_option(server.get(), v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_PKTINFO : IPV6_RECVPKTINFO, 1);
  if (!v4) set_option(server.get(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
  SocketAddress any(ip(v4 ? "0.0.0.0" : "::"), kDnsPort);
  check(bind(server.get(), any.raw(), any.size), "bind the name server");
  return server;
}

}  // namespace

Gateway::Gateway() {
  links_.raise(Links::kLoopback);
  // Every address is the gateway's own, so it would answer a ping in the name of any host.
  namespace_.visit([] {
    for (const char* name : {"ipv4/icmp_echo_ignore_all", "ipv6/icmp/echo_ignore_all"}) {
      const Fd setting(open(concat("/proc/sys/net/", name).c_str(), O_WRONLY | O_CLOEXEC));
      // A kernel may lack IPv6, and a container may have /proc/sys read-only.
      if (setting) check(write(setting.get(), "1", 1), "set up the gateway");
    }
  });
}

std::vector<Fd> Gateway::connect(const NetworkNamespace& sandbox) {
  Links inner(sandbox);
  links_.connect({"sandbox0", kOuterLink}, inner, {"relay0", kInnerLink});
  for (const IpAddress& gateway : {ip(kGatewayAddress), ip(kGatewayAddressV6)}) {
    const IpAddress client = gateway.plus(1);
    if (!inner.add_address(kInnerLink, client, gateway.is_v4() ? 30 : 126)) continue;
    inner.route_all_through(kInnerLink, gateway);
    links_.own_all_but(kOuterLink, client);
    has_ipv6_ = !gateway.is_v4();
  }
  std::vector<Fd> watchers;
  sandbox.visit([&] {
    watchers.push_back(make_refusal_watcher(true));
    if (has_ipv6_) watchers.push_back(make_refusal_watcher(false));
  });
  return watchers;
}

std::vector<IpAddress> Gateway::substitutes(uint16_t number, bool is_public) const {
  std::vector<IpAddress> addresses{ip(is_public ? kPublicRange : kGatewayAddress)};
  if (has_ipv6_) addresses.push_back(ip(is_public ? kPublicRangeV6 : kGatewayAddressV6));
  for (IpAddress& address : addresses) address = address.plus(kFirstFakeAddress + number);
  return addresses;
}

std::vector<Fd> Gateway::catch_look_ups(const NetworkNamespace& side) const {
  std::vector<Fd> servers;
  side.visit([&] {
    servers.push_back(make_wildcard_name_server(true));
    if (has_ipv6_) servers.push_back(make_wildcard_name_server(false));
  });
  return servers;
}

Fd Gateway::listen(const IpAddress& address, uint16_t port) {
  Fd listener(check(sockets_.take(address.is_v4()).release(), "make a socket"));
  set_option(listener.get(), IPPROTO_IP, IP_FREEBIND, 1);
  // A listener for one address takes that from a listener for all.
  set_option(listener.get(), SOL_SOCKET, SO_REUSEPORT, 1);
  if (!address.is_v4()) set_option(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
  listen_at(listener.get(), {address, port});
  return listener;
}

std::optional<SocketAddress> read_refusal(int watcher) {
  std::array<uint8_t, 128> packet{};
  SocketAddress from;
  if (recvfrom(watcher, packet.data(), packet.size(), 0, from.raw(), &from.size) < 0) return {};
  const size_t tcp = from.address().is_v4() ? (packet[0] & 0x0f) * 4 : 0;
  return SocketAddress(from.address(), static_cast<uint16_t>(packet[tcp] << 8 | packet[tcp + 1]));
}

bool has_missed_refusals(int watcher) {
  std::array<uint32_t, SK_MEMINFO_VARS> counters{};
  socklen_t size = sizeof counters;
  check(getsockopt(watcher, SOL_SOCKET, SO_MEMINFO, counters.data(), &size), "inspect a socket");
  return counters[SK_MEMINFO_DROPS] > 0;
}

}  // namespace cordon
