#include <sys/epoll.h>

#include <array>
#include <deque>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/poller.hpp"
#include "base/units.hpp"
#include "network/netns/service_network.hpp"
#include "secrets/secrets.hpp"
#include "supervise/cgroup/cgroup.hpp"
#include "supervise/signals.hpp"
#include "verify/services/probe.hpp"
#include "verify/services/process.hpp"
#include "verify/services/request.hpp"
#include "verify/services/services.hpp"

namespace cordon::verify {
namespace {

constexpr uint64_t kStartMs = 30'000;
constexpr uint64_t kRestartMs = 1000;  // a server may close its port to reload
constexpr uint64_t kProbeMs = 5000;
constexpr uint64_t kPortPauseMs = 5, kHttpPauseMs = 25;

Strings names_of(const std::vector<Service>& services) {
  Strings names;
  for (const Service& service : services) names.push_back(service.name);
  return names;
}

std::string health_request(const Service& service) {
  if (!service.health) return "";
  return concat("GET ", *service.health, " HTTP/1.1\r\nHost: ", service.name, ":",
                service.port.value_or(0), "\r\nAccept: */*\r\nConnection: close\r\n\r\n");
}

std::string describe_problem(const Service& service, const ServiceProbe& probe) {
  const uint16_t port = service.port.value_or(0);
  if (!probe.has_connected()) {
    return concat("nothing listened on port ", port,
                  " (it has to listen on 0.0.0.0, not localhost)");
  }
  const std::string path = quote(service.health.value_or(""));
  const unsigned status = probe.status().value_or(0);
  return status == 0 ? concat(path, " got no HTTP answer on port ", port)
                     : concat(path, " answered ", status, ", not 2xx");
}

// Readable once any service has ended. A stage cannot mean anything after that.
class Alarm : public Extension {
 public:
  void add(int ended) const {
    epoll_event interest{EPOLLIN};
    check(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, ended, &interest), "watch a service");
  }
  int descriptor() const override { return epoll_.get(); }
  void on_ready() override { throw std::runtime_error("a service ended"); }

 private:
  Fd epoll_{check(epoll_create1(EPOLL_CLOEXEC), "watch the services")};
};

// Each in a sandbox and files of its own, all in one cgroup.
class LinkedServices : public Services {
 public:
  LinkedServices(const Case& given, bool withhold_output);
  LinkedServices(const LinkedServices&) = delete;
  LinkedServices& operator=(const LinkedServices&) = delete;
  ~LinkedServices() override;

  std::optional<Finding> start(const SuiteFiles* state) override;
  void admit(RunRequest& request) override;
  std::optional<Finding> check_all() override;
  void stop() override;

 private:
  struct Running {
    Running(const Service& wanted, const Case& given)
        : service(wanted), files(given.subject, given.run.policy, given.facts) {}
    const Service& service;
    SuiteFiles files;
    std::optional<ServiceProcess> process;
  };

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
  std::unique_ptr<Extension> stage_link_;
  std::deque<Running> running_;
};

LinkedServices::LinkedServices(const Case& given, bool withhold_output)
    : case_(given),
      withhold_output_(withhold_output),
      network_(names_of(given.checks.services)),
      alarm_(std::make_unique<Alarm>()) {
  const Policy& policy = given.run.policy;
  if (needs_cgroup(policy.limits) && policy.backend == BackendKind::kNative) {
    cgroup_ = make_cgroup(policy.limits, given.run.options.cgroup_parent,
                          policy.syscalls.nested.value_or(false));
  }
}

LinkedServices::~LinkedServices() {
  while (!running_.empty()) running_.pop_back();
}

std::optional<Finding> LinkedServices::start(const SuiteFiles* state) {
  for (const Service& service : case_.checks.services) {
    const uint64_t started_ms = monotonic_ms();
    const size_t index = running_.size();
    Running& running = running_.emplace_back(service, case_);
    if (state) running.files.copy_state_of(*state);
    try {
      launch(running, index);
    } catch (const Refusal& refusal) {
      return give_up_on(running, concat(refusal.what(), "; ", refusal.fix()));
    }
    if (auto finding = await(index, health_request(service), kStartMs)) return finding;
    say(concat("service ", service.name, " is up after ",
               format_duration(monotonic_ms() - started_ms)));
  }
  return std::nullopt;
}

void LinkedServices::launch(Running& running, size_t index) {
  RunRequest request = request_for_service(running.service, case_.run, case_.facts);
  running.files.lend(request, running.service.env);
  // A stage may send it a secret.
  if (!case_.run.policy.environment.secrets.empty()) {
    SecretGuard(case_.run.policy, case_.facts.caller).filter(request.options.stdio);
  }
  const auto link = network_.service(index);
  request.options.extensions.push_back(link.get());
  request.options.shared_cgroup = cgroup_.get();
  // An engine gives each container a cgroup of its own, so each gets an equal share.
  for (const auto member :
       {&Limits::memory, &Limits::millicpus, &Limits::pids, &Limits::cpu_time}) {
    Limit& limit = request.policy.limits.*member;
    if (!cgroup_ && is_limited(limit))
      limit = std::max<uint64_t>(*limit / case_.checks.services.size(), 1);
  }
  alarm_->add(running.process.emplace(std::move(request)).descriptor());
}

std::optional<Finding> LinkedServices::await(size_t index, const std::string& request,
                                             uint64_t patience_ms) {
  const Service& service = running_[index].service;
  if (!service.port) return std::nullopt;
  const uint64_t deadline = monotonic_ms() + patience_ms;
  for (std::string problem;;) {
    ServiceProbe probe(network_.dial(index, *service.port), request);
    const uint64_t until = std::min(deadline, monotonic_ms() + kProbeMs);
    while (!probe.is_over() && monotonic_ms() < until) {
      if (auto finding = wait_a_moment(&probe, until)) return finding;
    }
    if (probe.is_healthy()) return std::nullopt;
    if (probe.is_over() || problem.empty()) problem = describe_problem(service, probe);
    if (monotonic_ms() >= deadline) {
      return give_up_on(running_[index],
                        concat("for ", format_duration(patience_ms), ", ", problem));
    }
    const uint64_t pause_ms = probe.has_connected() ? kHttpPauseMs : kPortPauseMs;
    if (auto finding = wait_a_moment(nullptr, monotonic_ms() + pause_ms)) return finding;
  }
}

std::optional<Finding> LinkedServices::wait_a_moment(ServiceProbe* probe, uint64_t until_ms) {
  const uint64_t now = monotonic_ms();
  const uint64_t budget_ends = case_.deadline_ms.value_or(UINT64_MAX);
  if (now >= budget_ends) {
    return Finding{Reason::kTimedOut,
                   "the time ran out while waiting for a service; raise it with --timeout"};
  }
  Poller poller;
  poller.on_readable(signals_.fd());
  poller.on_readable(alarm_->descriptor());
  if (probe) poller.watch(probe->interest(), [&](short) { probe->advance(); });
  poller.wake_at(std::min(until_ms, budget_ends));
  poller.wait();
  if (const auto signal = signals_.take(); signal && asks_to_end(signal->number)) {
    return Finding{Reason::kCancelled, "it was cancelled by a signal while waiting for a service"};
  }
  return first_death();
}

std::optional<Finding> LinkedServices::first_death() {
  for (Running& running : running_) {
    if (running.process && is_readable(running.process->descriptor()))
      return give_up_on(running, "");
  }
  return std::nullopt;
}

// With no `problem`, it has ended by itself.
Finding LinkedServices::give_up_on(Running& running, const std::string& problem) {
  const auto end = running.process ? running.process->stop() : ServiceProcess::End();
  running.process.reset();
  std::string detail =
      concat("service ", quote(running.service.name), ": ", problem.empty() ? end.how : problem);
  if (!end.last_output.empty()) {
    detail += withhold_output_ ? "; --keep-output shows its output"
                               : "; its last output:\n" + end.last_output;
  }
  return {Reason::kServicesUnavailable, detail};
}

void LinkedServices::admit(RunRequest& request) {
  stage_link_ = network_.next_client();
  request.options.extensions.push_back(stage_link_.get());
  request.options.extensions.push_back(alarm_.get());
}

// A stage can see a server's sockets close before its supervisor has heard of its end.
std::optional<Finding> LinkedServices::check_all() {
  for (size_t index = 0; index < running_.size(); ++index) {
    if (auto finding = await(index, "", kRestartMs)) return finding;
  }
  return first_death();
}

void LinkedServices::stop() {
  for (; !running_.empty(); running_.pop_back()) {
    running_.back().process.reset();
    running_.back().files.remove();
  }
}

}  // namespace

std::unique_ptr<Services> make_services(const Case& given, bool withhold_output) {
  return std::make_unique<LinkedServices>(given, withhold_output);
}

}  // namespace cordon::verify
