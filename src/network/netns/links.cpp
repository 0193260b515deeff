#include "network/netns/links.hpp"

#include <linux/if.h>
#include <linux/ip.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/inet.h>
#include <netlink/route/link/veth.h>
#include <netlink/route/route.h>

#include <array>
#include <bit>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

constexpr unsigned kLargestPacket = 65535;

template <typename Object>
auto owned(Object* object, void (*release)(Object*)) {
  if (!object) throw std::bad_alloc();
  return std::unique_ptr<Object, void (*)(Object*)>(object, release);
}

void check_netlink(int result, std::string_view action) {
  if (result < 0) throw std::runtime_error(concat("cannot ", action, ": ", nl_geterror(result)));
}

auto netlink_address(const IpAddress& address, int prefix = -1) {
  const auto wire = address.wire();
  auto built = owned(nl_addr_build(address.is_v4() ? AF_INET : AF_INET6, wire.data(), wire.size()),
                     nl_addr_put);
  if (prefix >= 0) nl_addr_set_prefixlen(built.get(), prefix);
  return built;
}

auto link_at(int index) {
  auto link = owned(rtnl_link_alloc(), rtnl_link_put);
  rtnl_link_set_ifindex(link.get(), index);
  return link;
}

void describe_end(rtnl_link* link, const Links::End& end) {
  // Without ARP a packet is addressed to its sender's hardware address, so both ends have the same.
  constexpr std::array<uint8_t, 6> kHardware{0x02, 0, 0, 0, 0, 1};
  const auto hardware =
      owned(nl_addr_build(AF_LLC, kHardware.data(), kHardware.size()), nl_addr_put);
  rtnl_link_set_name(link, end.name.c_str());
  rtnl_link_set_ifindex(link, end.index);
  rtnl_link_set_addr(link, hardware.get());
  rtnl_link_set_mtu(link, kLargestPacket);
  rtnl_link_set_flags(link, IFF_NOARP);
  // By default it makes a queue for each CPU and then waits milliseconds to drop all but one.
  rtnl_link_set_num_tx_queues(link, 1);
  rtnl_link_set_num_rx_queues(link, 1);
}

struct Route {
  int link;
  IpAddress address;
  enum { kToHost, kAllThrough, kAllLocal } kind;
  uint32_t table = RT_TABLE_MAIN;
};

void add_route(nl_sock* socket, const Route& wanted) {
  const auto route = owned(rtnl_route_alloc(), rtnl_route_put);
  const auto address = netlink_address(wanted.address);
  const auto everything = owned(nl_addr_alloc(0), nl_addr_put);
  nl_addr_set_family(everything.get(), nl_addr_get_family(address.get()));
  rtnl_route_set_dst(route.get(), wanted.kind == Route::kToHost ? address.get() : everything.get());
  rtnl_route_set_table(route.get(), wanted.table);
  // This does what tune_for_this_host() does, for the command's sockets. libnl takes only a number,
  // so the name is packed into one.
  constexpr auto kReno = std::bit_cast<uint32_t>(std::array{'r', 'e', 'n', 'o'});
  if (wanted.kind == Route::kAllThrough) rtnl_route_set_metric(route.get(), RTAX_CC_ALGO, kReno);
  auto hop = owned(rtnl_route_nh_alloc(), rtnl_route_nh_free);
  rtnl_route_nh_set_ifindex(hop.get(), wanted.link);
  if (wanted.kind == Route::kAllThrough) rtnl_route_nh_set_gateway(hop.get(), address.get());
  if (wanted.kind == Route::kAllLocal) rtnl_route_set_type(route.get(), RTN_LOCAL);
  rtnl_route_add_nexthop(route.get(), hop.release());
  check_netlink(rtnl_route_add(socket, route.get(), 0), "add a route");
}

}  // namespace

Links::Links(const NetworkNamespace& where)
    : namespace_(where.descriptor()), socket_(owned(nl_socket_alloc(), nl_socket_free)) {
  where.visit([&] { check_netlink(nl_connect(socket_.get(), NETLINK_ROUTE), "open netlink"); });
}

void Links::connect(const End& ours, Links& other, const End& theirs) {
  const auto link = owned(rtnl_link_veth_alloc(), rtnl_link_put);
  const auto peer = owned(rtnl_link_veth_get_peer(link.get()), rtnl_link_put);
  describe_end(link.get(), ours);
  describe_end(peer.get(), theirs);
  rtnl_link_set_flags(link.get(), IFF_UP);
  rtnl_link_set_ns_fd(peer.get(), other.namespace_);
  const int result = rtnl_link_add(socket_.get(), link.get(), NLM_F_CREATE | NLM_F_EXCL);
  if (result == -NLE_OPNOTSUPP) {
    throw Refusal("this kernel has no veth links, which allowed hosts and services need",
                  "load the module: sudo modprobe veth");
  }
  check_netlink(result, "make a veth pair");
  other.raise(theirs.index);
  await_carrier(ours.index);
}

// The end that was raised first drops packets until a kernel thread has seen its carrier.
void Links::await_carrier(int link) {
  for (int tries = 0; tries < 25'000; ++tries) {
    rtnl_link* found = nullptr;
    check_netlink(rtnl_link_get_kernel(socket_.get(), link, nullptr, &found), "inspect a link");
    if (rtnl_link_get_operstate(owned(found, rtnl_link_put).get()) == IF_OPER_UP) return;
    usleep(200);
  }
  throw SystemError("start a veth pair", ETIMEDOUT);
}

void Links::raise(int link) {
  const auto change = link_at(link);
  rtnl_link_set_flags(change.get(), IFF_UP);
  check_netlink(rtnl_link_change(socket_.get(), link_at(link).get(), change.get(), 0),
                "raise a link");
}

void Links::forward_from(int link) {
  const auto change = link_at(link);
  check_netlink(rtnl_link_inet_set_conf(change.get(), IPV4_DEVCONF_FORWARDING, 1), "set up a link");
  check_netlink(rtnl_link_change(socket_.get(), link_at(link).get(), change.get(), 0),
                "forward packets");
}

bool Links::add_address(int link, const IpAddress& address, int prefix) {
  const auto entry = owned(rtnl_addr_alloc(), rtnl_addr_put);
  rtnl_addr_set_ifindex(entry.get(), link);
  rtnl_addr_set_local(entry.get(), netlink_address(address, prefix).get());
  if (!address.is_v4()) rtnl_addr_set_flags(entry.get(), IFA_F_NODAD);
  const int result = rtnl_addr_add(socket_.get(), entry.get(), 0);
  if (!address.is_v4() && (result == -NLE_OPNOTSUPP || result == -NLE_NOACCESS)) return false;
  check_netlink(result, "add an address");
  return true;
}

void Links::route_to(int link, const IpAddress& host) {
  add_route(socket_.get(), {link, host, Route::kToHost});
}

void Links::route_all_through(int link, const IpAddress& gateway) {
  add_route(socket_.get(), {link, gateway, Route::kAllThrough});
}

void Links::own_all_but(int link, const IpAddress& peer) {
  add_route(socket_.get(), {link, peer, Route::kToHost, RT_TABLE_LOCAL});
  add_route(socket_.get(), {kLoopback, peer, Route::kAllLocal, RT_TABLE_LOCAL});
}

}  // namespace cordon
