#include "network/relay.hpp"

#include <array>

#include "base/message.hpp"
#include "network/netns/gateway.hpp"
#include "network/netns/namespace_server.hpp"
#include "policy/hosts.hpp"

namespace cordon {

void Relay::amend(Plan& plan) {
  if (!has_egress(network())) return;
  // Not http_proxy: BusyBox's wget would ask that proxy to speak TLS for it, and works without one.
  for (const char* name : {"https_proxy", "HTTP_PROXY", "HTTPS_PROXY"}) {
    plan.environment.try_emplace(name, concat("http://", kGatewayAddress, ":", kProxyPort));
  }
  bypass_proxy(plan.environment, "localhost,127.0.0.1,::1,0.0.0.0,cordon");
}

void Relay::prepare() {
  if (!has_started()) start({}, [this](int channel) { serve_namespace(network(), channel); });
}

void Relay::attach(const BuiltSandbox& sandbox) {
  prepare();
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
