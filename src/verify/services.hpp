#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "network/service_network.hpp"
#include "supervise/cgroup.hpp"
#include "supervise/signals.hpp"
#include "verify/service_probe.hpp"
#include "verify/service_process.hpp"
#include "verify/suite.hpp"

namespace cordon::verify {

// The services of one suite, each in a sandbox and a scene of its own, all in one cgroup.
class Services {
 public:
  Services(const Case& given, bool withhold_output);
  Services(const Services&) = delete;
  Services& operator=(const Services&) = delete;
  ~Services();

  // Starts them in order, each once the one before it is healthy. `state`, if given, is the scene
  // that theirs start as copies of.
  std::optional<Finding> start(const Scene* state);
  // Puts a stage's run on their network, and ends it if one of them ends. One run at a time.
  void admit(RunRequest& request);
  // Whether one has ended or stopped listening.
  std::optional<Finding> check_all();
  // In reverse order. Throws if anything is left.
  void stop();

 private:
  struct Running {
    Running(const Service& wanted, const Case& given)
        : service(wanted), scene(given.subject, given.run.policy, given.facts) {}
    const Service& service;
    Scene scene;
    std::optional<ServiceProcess> process;
  };
  class Alarm;

  void launch(Running& running, size_t index);
  std::optional<Finding> await(size_t index, const std::string& request, uint64_t patience_ms);
  std::optional<Finding> wait_a_moment(ServiceProbe* probe, uint64_t until_ms);
  std::optional<Finding> first_death();
  Finding give_up_on(Running& running, const std::string& problem);

  const Case& case_;
  const bool withhold_output_;
  const Signals signals_;
  ServiceNetwork network_;
  std::unique_ptr<Cgroup> cgroup_;
  std::unique_ptr<Alarm> alarm_;
  std::unique_ptr<Companion> stage_link_;
  std::deque<Running> running_;
};

}  // namespace cordon::verify
