#pragma once

#include "network/relay_process.hpp"

namespace cordon {

// A sandbox with no network namespace gets only an HTTP proxy on the host's loopback,
// with a password that the command alone is told. It needs nothing but POSIX.
class LoopbackProxy : public RelayProcess {
 public:
  using RelayProcess::RelayProcess;

  // Starts it, and returns its port. That is its own at 127.0.0.1 and at ::1 for as long as this
  // object lives, so a sandbox that may reach the port reaches nothing else.
  uint16_t open();
  // Sets the proxy variables, but for those that the operator has set. Before open(), they show
  // only the shape of the URL.
  void amend(Plan& plan) override;

 private:
  std::vector<Fd> listeners_;
  std::string url_ = "http://cordon:PASSWORD@127.0.0.1:PORT";
};

}  // namespace cordon
