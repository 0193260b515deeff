#include <poll.h>
#include <sys/epoll.h>

#include <array>
#include <deque>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/file.hpp"
#include "base/poller.hpp"
#include "base/units.hpp"
#include "network/netns/service_network.hpp"
#include "network/proxy/http.hpp"
#include "network/proxy/sockets.hpp"
#include "secrets/secrets.hpp"
#include "supervise/cgroup/cgroup.hpp"
#include "supervise/signals.hpp"
#include "verify/services/process.hpp"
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

// One attempt to find a service healthy. It never waits.
class ServiceProbe {
 public:
  // `socket` has started to connect, or is none. With no `request`, connecting is enough.
  ServiceProbe(Fd socket, std::string request)
      : socket_(std::move(socket)), request_(std::move(request)) {}

  pollfd interest() const {
    return {socket_.get(), static_cast<short>(connected_ ? POLLIN : POLLOUT)};
  }

  // Call it when interest() is ready.
  void advance() {
    if (!connected_) {
      const int error = connection_error(socket_.get());
      connected_ = error == 0 || error == ECONNRESET || error == EPIPE;
      if (error != 0 || request_.empty() ||
          send(socket_.get(), request_.data(), request_.size(), MSG_NOSIGNAL) < 0) {
        socket_.reset();
      }
      return;
    }
    std::array<char, 16 << 10> buffer;
    const ssize_t got = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (got > 0) answer_.append(buffer.data(), got);
    // A 1xx is not yet the answer.
    for (size_t length = 0;
         status_.value_or(100) / 100 == 1 && (length = head_length(answer_)) > 0;) {
      status_ = parse_status(answer_).value_or(0);
      answer_.erase(0, length);
    }
    if (got <= 0 || status_.value_or(100) / 100 != 1 || answer_.size() > kLongestHead)
      socket_.reset();
  }

  bool is_over() const { return !socket_; }
  bool has_connected() const { return connected_; }
  bool is_healthy() const {
    return connected_ && (request_.empty() || status_.value_or(0) / 100 == 2);
  }
  std::optional<unsigned> status() const { return status_; }

 private:
  Fd socket_;
  std::string request_, answer_;
  bool connected_ = false;
  std::optional<unsigned> status_;
};

std::string describe_symptom(const Service& service, const ServiceProbe& probe) {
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

// Its descriptor is readable once any service has ended. A stage's result then means nothing.
class ExitWatch : public Extension {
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

// Each service has a sandbox and files of its own, and all share one cgroup.
class LinkedServices : public Services {
 public:
  LinkedServices(const VerifyJob& job, bool withhold_output)
      : job_(job), withhold_output_(withhold_output), network_(names_of(job.checks.services)) {
    const Policy& policy = job.run.policy;
    if (needs_cgroup(policy.limits) && policy.backend == BackendKind::kNative) {
      cgroup_ = make_cgroup(policy.limits, job.run.options.cgroup_parent,
                            policy.syscalls.nested.value_or(false));
    }
  }

  LinkedServices(const LinkedServices&) = delete;
  LinkedServices& operator=(const LinkedServices&) = delete;

  ~LinkedServices() override {
    while (!running_.empty()) running_.pop_back();
  }

  std::optional<Problem> start(const SuiteFiles* state) override {
    for (const Service& service : job_.checks.services) {
      const uint64_t started_ms = monotonic_ms();
      const size_t index = running_.size();
      Running& running = running_.emplace_back(service, job_);
      if (state) running.files.copy_state_of(*state);
      try {
        launch(running, index);
      } catch (const Refusal& refusal) {
        return give_up_on(running, concat(refusal.what(), "; ", refusal.fix()));
      }
      if (auto problem = await(index, health_request(service), kStartMs)) return problem;
      say(concat("service ", service.name, " is up after ",
                 format_duration(monotonic_ms() - started_ms)));
    }
    return std::nullopt;
  }

  void admit(RunRequest& request) override {
    stage_link_ = network_.next_client();
    request.options.extensions.push_back(stage_link_.get());
    request.options.extensions.push_back(&exit_watch_);
  }

  // A stage can see a server's sockets close before its supervisor has heard of its end.
  std::optional<Problem> check_all() override {
    for (size_t index = 0; index < running_.size(); ++index) {
      if (auto problem = await(index, "", kRestartMs)) return problem;
    }
    return first_death();
  }

  void stop() override {
    for (; !running_.empty(); running_.pop_back()) {
      running_.back().process.reset();
      running_.back().files.remove();
    }
  }

 private:
  struct Running {
    Running(const Service& wanted, const VerifyJob& job)
        : service(wanted), files(job.sources, job.run.policy, job.facts, job.real_copy) {}
    const Service& service;
    SuiteFiles files;
    std::optional<ServiceProcess> process;
  };

  void launch(Running& running, size_t index) {
    RunRequest request = request_for_service(running.service, job_.run, job_.facts);
    running.files.lend(request, running.service.env);
    // What setup has written to the stages' root does not fit another image.
    if (running.service.image && request.shared_files)
      request.shared_files->substitutes.root.clear();
    // A stage may send it a secret.
    if (!job_.run.policy.environment.secrets.empty()) {
      SecretGuard(job_.run.policy, job_.facts.caller).filter(request.options.stdio);
    }
    const auto link = network_.service(index);
    request.options.extensions.push_back(link.get());
    request.options.shared_cgroup = cgroup_.get();
    // An engine gives each container a cgroup of its own, so each gets an equal share.
    for (const auto member :
         {&Limits::memory, &Limits::millicpus, &Limits::pids, &Limits::cpu_time}) {
      Limit& limit = request.policy.limits.*member;
      if (!cgroup_ && is_limited(limit))
        limit = std::max<uint64_t>(*limit / job_.checks.services.size(), 1);
    }
    exit_watch_.add(running.process.emplace(std::move(request)).descriptor());
  }

  std::optional<Problem> await(size_t index, const std::string& request, uint64_t patience_ms) {
    const Service& service = running_[index].service;
    if (!service.port) return std::nullopt;
    const uint64_t deadline = monotonic_ms() + patience_ms;
    for (std::string symptom;;) {
      ServiceProbe probe(network_.dial(index, *service.port), request);
      const uint64_t until = std::min(deadline, monotonic_ms() + kProbeMs);
      while (!probe.is_over() && monotonic_ms() < until) {
        if (auto problem = wait_a_moment(&probe, until)) return problem;
      }
      if (probe.is_healthy()) return std::nullopt;
      if (probe.is_over() || symptom.empty()) symptom = describe_symptom(service, probe);
      if (monotonic_ms() >= deadline) {
        return give_up_on(running_[index],
                          concat("for ", format_duration(patience_ms), ", ", symptom));
      }
      const uint64_t pause_ms = probe.has_connected() ? kHttpPauseMs : kPortPauseMs;
      if (auto problem = wait_a_moment(nullptr, monotonic_ms() + pause_ms)) return problem;
    }
  }

  std::optional<Problem> wait_a_moment(ServiceProbe* probe, uint64_t until_ms) {
    const uint64_t now = monotonic_ms();
    const uint64_t budget_ends = job_.deadline_ms.value_or(UINT64_MAX);
    if (now >= budget_ends) {
      return Problem{Reason::kTimedOut,
                     "the time ran out while waiting for a service; raise it with --timeout"};
    }
    Poller poller;
    poller.on_readable(signals_.fd());
    poller.on_readable(exit_watch_.descriptor());
    if (probe) poller.watch(probe->interest(), [&](short) { probe->advance(); });
    poller.wake_at(std::min(until_ms, budget_ends));
    poller.wait();
    if (const auto signal = signals_.take(); signal && asks_to_end(signal->number)) {
      return Problem{Reason::kCancelled,
                     "it was cancelled by a signal while waiting for a service"};
    }
    return first_death();
  }

  std::optional<Problem> first_death() {
    for (Running& running : running_) {
      if (running.process && is_readable(running.process->descriptor()))
        return give_up_on(running, "");
    }
    return std::nullopt;
  }

  // With no `symptom`, it has ended by itself.
  Problem give_up_on(Running& running, const std::string& symptom) {
    const auto end = running.process ? running.process->stop() : ServiceProcess::End();
    running.process.reset();
    std::string detail =
        concat("service ", quote(running.service.name), ": ", symptom.empty() ? end.how : symptom);
    if (!end.last_output.empty()) {
      detail += withhold_output_ ? "; --keep-output shows its output"
                                 : "; its last output:\n" + end.last_output;
    }
    return {Reason::kServicesUnavailable, detail};
  }

  const VerifyJob& job_;
  const bool withhold_output_;
  const Signals signals_;
  ServiceNetwork network_;
  std::unique_ptr<Cgroup> cgroup_;
  ExitWatch exit_watch_;
  std::unique_ptr<Extension> stage_link_;
  std::deque<Running> running_;
};

}  // namespace

std::unique_ptr<Services> make_services(const VerifyJob& job, bool withhold_output) {
  return std::make_unique<LinkedServices>(job, withhold_output);
}

}  // namespace cordon::verify
