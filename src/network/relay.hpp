#pragma once

#include <functional>
#include <map>
#include <string>

#include "network/journal.hpp"
#include "network/namespace.hpp"
#include "network/relay_server.hpp"
#include "supervise/companion.hpp"

namespace cordon {

// One run's way out to its allowed hosts, and way in to its published ports. The work is done by a
// process of its own, which ends with this object.
//
// The native backend uses it as a plain companion. Another backend adds set_variables() to the
// command's environment and calls one of the serve functions before the command starts.
class Relay : public Companion {
 public:
  struct Options {
    bool announce = false;  // each denial on stderr
    // If set, everything that is logged or announced goes through it.
    std::function<std::string(std::string_view)> scrub;
  };
  Relay(Policy::Network network, Options options);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() override;

  // Serves a namespace that has only its loopback, and whose resolv.conf names kNameServer.
  void serve(const NetworkNamespace& sandbox, Fd name_server = {});
  // For a sandbox with no network namespace: only an HTTP proxy, at the returned port of the host's
  // 127.0.0.1. It wants a password, which set_variables() gives from then on.
  uint16_t serve_proxy_only();
  // Adds the proxy variables, but for those that the operator has set.
  void set_variables(std::map<std::string, std::string>& environment) const;

  void amend(Plan& plan) override { set_variables(plan.environment); }
  void prepare() override;
  void attach(const BuiltSandbox& sandbox) override;
  int descriptor() const override { return channel_.get(); }
  void on_ready() override;
  void finish(Receipt& receipt) override;

 private:
  void start(RelayJob job);
  void await_ready();
  void record(const RelayEvent& event);
  void announce(const std::string& message);

  Policy::Network network_;
  Options options_;
  std::string proxy_url_;
  pid_t process_ = -1;
  Fd channel_;
  bool is_serving_ = false;
  NetworkLog log_;
};

}  // namespace cordon
