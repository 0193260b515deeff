#pragma once

#include "network/relay_process.hpp"

namespace cordon {

// Connects a sandbox to its allowed hosts, and the host to its published ports. The sandbox has a
// network namespace with only its loopback, and its resolv.conf names kNameServer.
class Relay : public RelayProcess {
 public:
  using RelayProcess::RelayProcess;

  // Adds the proxy variables, but for those that the operator has set.
  void amend(Plan& plan) override;
  void on_launch() override;
  void attach(const BuiltSandbox& sandbox) override;
};

// Adds a list of hosts to no_proxy.
void bypass_proxy(std::map<std::string, std::string>& environment, std::string_view hosts);

}  // namespace cordon
