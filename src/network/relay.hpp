#pragma once

#include "network/relay_process.hpp"

namespace cordon {

// Connects a sandbox to its allowed hosts, and the host to its published ports. The sandbox has a
// network namespace with only its loopback, and its resolv.conf names kNameServer.
class Relay : public RelayProcess {
 public:
  Relay(const Policy& policy, RelayOptions options);

  // Adds the proxy variables, but for those that the operator has set, and the run's authority.
  void amend(Plan& plan) override;
  void on_launch() override;
  void attach(const BuiltSandbox& sandbox) override;

 private:
  const Policy::Environment given_variables_;
  Fd to_interceptor_, from_interceptor_;
  std::string authority_;  // its certificate
};

// Adds a list of hosts to no_proxy.
void bypass_proxy(std::map<std::string, std::string>& environment, std::string_view hosts);

}  // namespace cordon
