#include "network/netns/service_network.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "network/relay.hpp"

namespace cordon {
namespace {

// This is beside the relay's addresses, in the range for benchmarks, so it hides no allowed host.
constexpr std::string_view kHubAddress = "198.19.0.1";
constexpr int kPrefix = 16;
constexpr int kMemberLink = 102, kFirstHubLink = 1000;

IpAddress address_of(size_t member) {
  return ip(kHubAddress).plus(static_cast<uint16_t>(member + 1));
}

// Images of web servers expect port 80. Where /proc/sys is read-only, the service's own error says
// so.
void open_low_ports(const NetworkNamespace& sandbox) {
  sandbox.visit([] {
    const Fd setting(open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC));
    if (setting) write_all(setting.get(), "0");
  });
}

}  // namespace

class ServiceNetwork::Member : public Extension {
 public:
  Member(const ServiceNetwork& network, size_t number, bool is_service)
      : network_(network), number_(number), is_service_(is_service) {}

  void amend(Plan& plan) override {
    const Strings& names = network_.names_;
    Generate& hosts = hosts_file(plan);
    for (size_t i = 0; i < names.size(); ++i) {
      hosts.content += concat(address_of(i).text(), " ", names[i], "\n");
    }
    bypass_proxy(plan.environment, join(names, ","));
  }

  void attach(const BuiltSandbox& sandbox) override {
    const auto inside = NetworkNamespace::of_socket(sandbox.name_server.get());
    Links hub(network_.hub_);
    Links own(inside);
    const int link = kFirstHubLink + static_cast<int>(number_);
    hub.connect({concat("member", number_), link}, own, {"services0", kMemberLink});
    hub.forward_from(link);
    hub.route_to(link, address_of(number_));
    own.add_address(kMemberLink, address_of(number_), kPrefix);
    if (is_service_) open_low_ports(inside);
  }

 private:
  static Generate& hosts_file(Plan& plan) {
    for (Rule& rule : plan.rules) {
      auto* text = std::get_if<Generate>(&rule.action);
      if (text && text->content.starts_with("127.0.0.1 localhost")) return *text;
    }
    throw Refusal("services need the sandbox's own /etc/hosts",
                  "drop --net host, and any grant or mask of /etc/hosts");
  }

  const ServiceNetwork& network_;
  size_t number_;
  bool is_service_;
};

ServiceNetwork::ServiceNetwork(Strings names) : names_(std::move(names)) {
  Links links(hub_);
  links.raise(Links::kLoopback);
  links.add_address(Links::kLoopback, ip(kHubAddress), 32);
}

std::unique_ptr<Extension> ServiceNetwork::member(size_t number, bool is_service) const {
  return std::make_unique<Member>(*this, number, is_service);
}

Fd ServiceNetwork::dial(size_t index, uint16_t port) {
  Fd socket(check(sockets_.take(true).release(), "make a socket"));
  return start_connecting(socket.get(), {address_of(index), port}) ? std::move(socket) : Fd();
}

}  // namespace cordon
