#include "backend/seatbelt/sandbox_exec.hpp"

#include <sys/wait.h>

#include "backend/seatbelt/profile.hpp"
#include "backend/seatbelt/start.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/platform.hpp"
#include "base/program.hpp"
#include "base/scratch.hpp"
#include "base/units.hpp"
#include "network/loopback_proxy.hpp"

namespace cordon {
namespace {

constexpr const char* kProgram = "/usr/bin/sandbox-exec";

// Starts the run's proxy and returns its port, or "" if the run needs no proxy.
std::string open_proxy(const Job& job) {
  for (Extension* extension : job.options.extensions) {
    if (auto* proxy = dynamic_cast<LoopbackProxy*>(extension)) return concat(proxy->open());
  }
  if (!needs_relay(job.policy)) return "";
  throw std::logic_error("this run has no proxy for its allowed hosts");
}

// Supervises a command in a session of its own, on a system with no namespaces and no way to adopt
// orphans. Its process group ends with it, and also if this process is killed.
class GroupSupervisor : public Supervisor {
 public:
  GroupSupervisor(Run run, HostCommand command) : Supervisor(std::move(run)) {
    std::signal(SIGCHLD, [](int) {});  // so that the command's end interrupts a wait
    for (int number = 0; number < 3; ++number) {
      command.descriptors[number] = run_.streams->inside()[number];
    }
    command.own_session = true;
    command_ = spawn(command);
    run_.streams->close_inside_ends();
    Pipe alive = make_pipe();
    const std::string script = concat("read line; kill -s KILL -- -", command_.pid());
    watchdog_ = spawn({.arguments = {"/bin/sh", "-c", script},
                       .descriptors = {{0, alive.read.get()}},
                       .own_session = true});
    alive_ = std::move(alive.write);
    start_clock();
  }

  ~GroupSupervisor() override {
    signal_group(SIGKILL);
    std::signal(SIGCHLD, SIG_DFL);
  }

  // Fills in the outcome and the wall time.
  void wait(Receipt& receipt) {
    for (reap_if_ended(); is_running(); reap_if_ended()) step();
    wait_for_end(receipt.usage);
    drain_output();
    receipt.outcome = outcome();
    receipt.asked_to_end = asked_to_end_;
  }

 private:
  // This bounds a wait that began just after SIGCHLD came.
  void watch(Poller& poller) override { poller.wake_at(monotonic_ms() + 20); }

  void forward(Signals::Received signal) override {
    if (signal.number != SIGTSTP) signal_group(signal.number);
    if (asks_to_end(signal.number)) note_request_to_end(signal);
  }

  void kill_all() override { signal_group(SIGKILL); }

  void signal_group(int number) const {
    if (command_) kill(-command_.pid(), number);
  }

  void reap_if_ended() {
    // It stays unreaped until its group has been killed, so that the number is still its own.
    siginfo_t ended{};
    check(retry([&] { return waitid(P_PID, command_.pid(), &ended, WEXITED | WNOHANG | WNOWAIT); }),
          "wait for the command");
    if (ended.si_pid == 0 || ended.si_code == CLD_STOPPED) return;  // macOS reports stops here too
    signal_group(SIGKILL);
    watchdog_.kill();
    status_ = command_.wait();
  }

  Fd alive_;  // when it closes, the watchdog kills the group
  Process command_, watchdog_;
};

RunPlaces places_for(const std::string& scratch, std::string proxy_port) {
  RunPlaces places{scratch, concat(base_name(scratch), ".run"), {}, std::move(proxy_port)};
  for (const auto& folder : user_folders()) {
    places.user_folders.push_back(Resolver().resolve(normal_path(folder)).real);
  }
  return places;
}

// Makes a folder for the run in each of the user's folders. Each is named after the scratch folder,
// and counts as abandoned once that is gone.
class OwnUserFolders {
 public:
  explicit OwnUserFolders(const RunPlaces& places) : places_(places) {
    for (const auto& folder : places.user_folders) {
      sweep(folder);
      check(mkdir(join_path(folder, places.own_name).c_str(), 0700), "make a folder in", folder);
    }
  }
  OwnUserFolders(const OwnUserFolders&) = delete;
  OwnUserFolders& operator=(const OwnUserFolders&) = delete;
  ~OwnUserFolders() {
    for (const auto& folder : places_.user_folders)
      remove_leftover(join_path(folder, places_.own_name));
  }

 private:
  void sweep(const std::string& folder) const {
    for (const auto& name : list_folder(folder)) {
      const std::string run = name.substr(0, name.rfind('.'));
      if (name.ends_with(".run") && is_random_name(run) &&
          !path_exists(join_path(parent_path(places_.scratch), run))) {
        remove_leftover(join_path(folder, name));
      }
    }
  }

  const RunPlaces& places_;
};

Profile dry_profile(const Job& job) {
  refuse_the_unenforceable(job);
  const std::string scratch = Resolver().resolve(scratch_root(), "RUN").real;
  return make_profile(job, places_for(scratch, needs_relay(job.policy) ? "PORT" : ""));
}

class SeatbeltSandbox : public BackendSandbox {
 public:
  SeatbeltSandbox(const Job& job, Receipt& receipt) : job_(job), receipt_(receipt) {
    profile_.relocation.create_folders();
  }

  void start(const Strings& words) override {
    const std::string file = join_path(places_.scratch, "profile.sb");
    write_all(open_file(file, O_WRONLY | O_CREAT | O_EXCL, 0600).get(),
              join(profile_.rules, "\n") + "\n");
    auto [ours, theirs] = make_socket_pair();
    HostCommand command;
    for (const int number : job_.options.keep_fds) command.descriptors[number] = number;
    int spare = 3;
    while (command.descriptors.contains(spare)) ++spare;
    command.descriptors[spare] = theirs.get();
    command.arguments = {kProgram, "-f", file, own_program(), kStarterCommand, concat(spare)};
    supervisor_.emplace(
        Supervisor::Run{job_.policy.limits, signals_, &streams_, nullptr, job_.options.extensions},
        std::move(command));
    theirs.reset();
    starter_ = std::move(ours);
    order_start(starter_.get(), profile_.plan, words);
  }

  void wait() override {
    supervisor_.value().wait(receipt_);
    Outcome& outcome = receipt_.outcome;
    const StartReport report = read_start_report(starter_.get(), profile_.plan, receipt_.command);
    const bool ended_by_itself =
        std::holds_alternative<Exited>(outcome) || std::holds_alternative<Signaled>(outcome);
    if (!report.was_confined && ended_by_itself) {
      outcome = BackendFailed{
          concat("sandbox-exec ended with ", exit_status(outcome), " before the command started")};
      return;
    }
    if (report.failure) outcome = *report.failure;
    if (std::holds_alternative<Refused>(outcome)) return;
    receipt_.enforced.limits.timeout = job_.policy.limits.timeout;
    receipt_.enforced.limits.output = job_.policy.limits.output;
    receipt_.enforced.masks = profile_.masks;
    receipt_.enforced.missing = profile_.plan.missing;
    if (profile_.plan.own_network) receipt_.network.emplace();
  }

 private:
  const Job job_;
  Receipt& receipt_;
  const Signals signals_;
  // This comes first, because the proxy forks, and must not hold the scratch folder's lock.
  const std::string proxy_port_ = open_proxy(job_);
  const ScratchFolder scratch_;
  const RunPlaces places_ = places_for(Resolver().resolve(scratch_.path()).real, proxy_port_);
  const OwnUserFolders own_folders_{places_};
  const Profile profile_ = make_profile(job_, places_);
  Streams streams_{
      job_.options.stdio,
      {.output = job_.policy.limits.output, .has_terminal = false, .mounts_stdin = false}};
  Fd starter_;
  std::optional<GroupSupervisor> supervisor_;
};

}  // namespace

Strings SandboxExecBackend::missing(const Job& job) const { return dry_profile(job).plan.missing; }

Strings SandboxExecBackend::describe(const Job& job) const {
  Profile profile = dry_profile(job);
  for (const auto& name : profile.plan.missing) profile.rules.push_back("; missing " + name);
  return profile.rules;
}

std::unique_ptr<BackendSandbox> SandboxExecBackend::create(const Job& job, Receipt& receipt) {
  if (access(kProgram, X_OK) < 0) {
    throw Refusal(concat("there is no ", kProgram, ", which only macOS has"),
                  "use --backend native; cordon policy --plan prints the profile anywhere");
  }
  refuse_the_unenforceable(job);
  sweep_scratch();
  return std::make_unique<SeatbeltSandbox>(job, receipt);
}

}  // namespace cordon
