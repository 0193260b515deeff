#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "network/proxy/journal.hpp"
#include "supervise/extension.hpp"

namespace cordon {

struct HostFacts;

struct RelayOptions {
  bool announce = false;  // each denial on stderr
  // If set, everything that is logged or announced goes through it.
  std::function<std::string(std::string_view)> scrub;
  const HostFacts* facts = nullptr;  // needed for rules and secrets; they outlive the relay
};

// This is the supervisor's side of a relay. The work is done by a process of its own, which ends
// with this object, and whose journal becomes the receipt's `network`.
class RelayProcess : public Extension {
 public:
  RelayProcess(Policy::Network network, RelayOptions options)
      : network_(std::move(network)), options_(std::move(options)) {}
  RelayProcess(const RelayProcess&) = delete;
  RelayProcess& operator=(const RelayProcess&) = delete;

  int descriptor() const override { return channel_.get(); }
  void on_ready() override;
  void finish(Receipt& receipt) override;

 protected:
  const Policy::Network& network() const { return network_; }
  bool has_started() const { return static_cast<bool>(process_); }
  // Calls `serve` in the new process, which has no descriptors but stdio, the channel and `kept`.
  void start(std::vector<int> kept, const std::function<void(int channel)>& serve);
  // The same for a second process, which writes to the same channel. Call it before start().
  void start_beside(std::vector<int> kept, const std::function<void(int channel)>& serve);
  const RelayOptions& options() const { return options_; }
  // Throws what the process refused or failed with.
  void await_ready();

 private:
  Process fork_child(std::vector<int> kept, const std::function<void(int channel)>& serve);
  std::string scrubbed(const std::string& text) const;
  void count(const RelayEvent& event);
  void record(const RelayEvent& event);
  void announce(const std::string& message);

  Policy::Network network_;
  RelayOptions options_;
  Fd channel_, childrens_end_, announcements_;
  Process announcer_, process_, process_beside_;
  uint64_t minute_ends_ms_ = 0;
  size_t announced_ = 0;  // in that minute
  std::string unread_;
  bool is_serving_ = false;
  NetworkLog log_;
};

}  // namespace cordon
