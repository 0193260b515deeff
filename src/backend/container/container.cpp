#include "backend/container/container.hpp"

#include <sys/socket.h>

#include "backend/container/check.hpp"
#include "backend/container/engine.hpp"
#include "backend/container/init.hpp"
#include "backend/container/plan.hpp"
#include "backend/container/socket.hpp"
#include "backend/native/init_launch.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "plan/planner.hpp"
#include "plan/seccomp/filter.hpp"
#include "supervise/cgroup/cpu_reservation.hpp"

namespace cordon {
namespace {

constexpr const char* kUseThisHosts =
    "use an engine that runs on this host's kernel and files, not Docker Desktop or a remote one; "
    "or use --backend native";

ImageReference pinned_image(const Policy& policy) {
  if (!policy.image) throw Refusal("a container needs an image", "add --image NAME@sha256:DIGEST");
  return parse_image_reference(*policy.image);
}

// Owns one of the engine's containers, and removes it however the run ends.
class Container {
 public:
  explicit Container(const Engine& engine) : engine_(engine), claim_(engine.claim_container()) {}
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container() {
    try {
      remove();
    } catch (const std::exception&) {
      // It stays on record, so the next run tries again.
    }
  }

  std::string name() const { return std::string(base_name(claim_.path)); }
  ClientCall& client() { return *client_; }

  void start(const Strings& arguments, const std::string& folder) {
    HostCommand command = engine_.command(arguments);
    command.folder = folder;  // Podman leaves files there
    // If Cordon is killed, the name stays claimed until the client can no longer create it.
    command.descriptors[0] = claim_.lock.get();
    give_up_at_ = monotonic_ms() + kEnginePatienceMs;
    try {
      client_.emplace(std::move(command));
    } catch (const SystemError& error) {
      if (error.code() != E2BIG) throw;
      throw Refusal("the grants and masks do not fit in the engine's command line",
                    "grant the folders above them, or use --backend native");
    }
  }

  // After this, remove() does not wait long for an engine that hangs. It suits a cancelled run.
  void shorten_wait() { give_up_at_ = monotonic_ms() + 2 * kGraceMs; }

  void remove() {
    if (!claim_.lock) return;
    const Fd lock = std::move(claim_.lock);
    // The engine would answer that there is no such container, and then go on to make it.
    const bool is_being_made = client_ && !client_->ends_by(give_up_at_);
    client_.reset();
    if (is_being_made) throw SystemError("get an answer from the engine", ETIMEDOUT);
    engine_.remove(claim_.path);
  }

 private:
  const Engine& engine_;
  ClaimedFolder claim_;
  std::optional<ClientCall> client_;
  uint64_t give_up_at_ = 0;
};

class ContainerSandbox : public BackendSandbox {
 public:
  ContainerSandbox(const Engine& engine, const Job& job, Receipt& receipt)
      : engine_(engine),
        job_(job),
        receipt_(receipt),
        reservation_(job.policy.limits, nullptr),
        plan_(plan_container(job, reservation_.view())) {}

  // Asks the engine to make the container, and checks it. A cancel leaves `init_` unset.
  void create(const EngineImage& image) {
    Fd listener = listen_at_socket(join_path(staging_, kStagedSocket), SOCK_SEQPACKET);
    ContainerMounts mounts = plan_mounts(engine_, plan_, staging_);
    const ResolvedPathsCache kept(engine_.own_folder("ways-1"), image.id, mounts.paths_in_image());
    auto resolved = kept.read();
    if (!resolved) resolved = resolve_in_image(image, kept);
    if (!resolved) return;
    mounts.follow_symlinks(*resolved);
    const Strings arguments =
        run_arguments(engine_, job_, plan_, mounts, container_.name(), image.id);
    mounts.make_mount_points();
    container_.start(arguments, staging_);
    // This work overlaps the engine's.
    filter_ = compile_filter(plan_.filter);
    receipt_.backend["client_sha256"] = engine_.hash_client();
    engine_.sweep();
    sweep_scratch();

    Started init = await_init(container_, std::move(listener));
    if (!init.channel) return container_.shorten_wait();
    found_ = examine(init.init, mounts);
    if (found_.has_unknown_mount && !resolve_in_image(image, kept)) return;
    mounts.map_owners(init.init);
    init_ = std::move(init);
  }

  void start(const Strings& command) override {
    if (!init_.channel) return;
    Streams& streams = streams_.emplace(
        job_.options.stdio,
        Streams::Options{.output = job_.policy.limits.output,
                         .other_user = plan_.outside.uid != job_.facts.caller.id.uid,
                         .mounts_stdin = false});
    Launch launch = launch_for(job_, plan_, streams, nullptr);
    launch.command = command;
    launch.filter = filter_;
    const bool needs_namespaces = has_to_hold(job_) && geteuid() != 0 && !engine_.is_rootless();
    send_launch(init_.channel.get(), launch, needs_namespaces || plan_.inside != plan_.outside);
    streams.close_inside_ends();
  }

  void wait() override {
    if (!streams_) return;
    const Ending ending = supervise(*streams_);
    streams_.reset();
    if (record_ending(ending, plan_, job_, found_.cgroup.get(), receipt_)) {
      record_enforced(ending);
    }
    receipt_.outcome = judge(receipt_.outcome, ending, init_);
    try {
      container_.remove();
    } catch (const std::exception& error) {
      receipt_.outcome = BackendFailed{
          concat("cannot remove the container ", container_.name(), ": ", error.what())};
    }
    // The client of a run that was killed just before this one may have been at work until now.
    engine_.sweep();
  }

 private:
  static void end_init(const Started& init) {
    shutdown(init.channel.get(), SHUT_RDWR);  // an extension's process may hold it too
    readable_within(init.pidfd.get(), kEnginePatienceMs);
  }

  // Resolves the paths in a container with no grants. Returns nothing if the run is cancelled.
  std::optional<ResolvedPaths> resolve_in_image(const EngineImage& image,
                                                const ResolvedPathsCache& kept) {
    const std::string staging = join_path(staging_, concat("bare", ++bare_containers_));
    make_folders(staging);
    Fd listener = listen_at_socket(join_path(staging, kStagedSocket), SOCK_SEQPACKET);
    Container container(engine_);
    // No image can have a symlink at a random name, or to it.
    const std::string program = "/" + container.name();
    Plan bare{.outside = plan_.outside};
    if (engine_.is_podman()) bare.rules.push_back({kSecretsFolder, Private{}});
    ContainerMounts mounts = plan_mounts(engine_, bare, staging, program);
    mounts.make_mount_points();
    container.start(
        run_arguments(engine_, job_, plan_, mounts, container.name(), image.id, program), staging);
    const Started init = await_init(container, std::move(listener));
    if (!init.channel) {
      container.shorten_wait();
      return {};
    }
    ResolvedPaths resolved = resolve_in_container(init.init, engine_, plan_, mounts, kept.paths());
    kept.write(resolved);
    engine_.final_state(container.name(), start_took_ms_, [&] { end_init(init); });
    container.remove();
    return resolved;
  }

  // Returns false if the time is up, or the run has been cancelled.
  bool await(int descriptor, uint64_t patience_ms) {
    const uint64_t deadline = monotonic_ms() + patience_ms;
    for (bool is_ready = false; monotonic_ms() < deadline;) {
      Poller poller;
      poller.on_readable(descriptor, [&] { is_ready = true; });
      poller.on_readable(signals_.fd());
      poller.wake_at(deadline);
      poller.wait();
      while (const auto signal = signals_.take()) {
        if (!asks_to_end(signal->number)) continue;
        receipt_.outcome = Cancelled{signal->number};
        cancelled_ = true;
        return false;
      }
      if (is_ready) return true;
    }
    return false;
  }

  // The result has no channel if the run was cancelled first.
  Started await_init(Container& container, Fd listener) {
    const uint64_t since = monotonic_ms();
    if (!await(container.client().descriptor(), kEnginePatienceMs)) {
      if (cancelled_) return {};
      throw SystemError("get an answer from the engine", ETIMEDOUT);
    }
    start_took_ms_ = monotonic_ms() - since;
    const Captured answer = container.client().finish();
    if (answer.status != 0) refuse_start(answer);
    if (!trim(answer.err).empty()) warning_ = complaint(answer);
    // An init that cannot reach the socket ends. One on a busy host only takes its time.
    constexpr uint64_t kLookEveryMs = 500;
    for (uint64_t waited = 0; !await(listener.get(), kLookEveryMs); waited += kLookEveryMs) {
      if (cancelled_) return {};
      if (waited < kEnginePatienceMs && engine_.state_of(container.name()).may_change()) continue;
      throw Refusal(concat("Cordon's init did not answer from ", engine_.name(), "'s container"),
                    kUseThisHosts);
    }
    return accept_init(listener.get(), engine_, plan_.outside);
  }

  [[noreturn]] void refuse_start(const Captured& answer) {
    engine_.find_image(pinned_image(job_.policy), /*afresh=*/true);
    const std::string problem = complaint(answer);
    // Every source was there a moment ago. The first is in Docker's words, the second in Podman's.
    const bool sees_other_files = problem.find("source path does not exist") != std::string::npos ||
                                  problem.find("statfs ") != std::string::npos;
    throw Refusal(
        concat(engine_.name(), " did not start the container: ", problem),
        sees_other_files ? kUseThisHosts : "change what it objects to, or use --backend native");
  }

  Examined examine(pid_t init, const ContainerMounts& mounts) const try {
    return examine_container(init, engine_, plan_, mounts, limits_with_init(job_.policy.limits));
  } catch (const Refusal& refusal) {
    if (warning_.empty()) throw;
    // An engine that drops a limit tends to say which.
    throw Refusal(concat(refusal.what(), ", and said ", quote(warning_)), refusal.fix());
  }

  // The command's own status counts only where the engine's record agrees with it.
  Outcome judge(const Outcome& seen, const Ending& ending, const Started& init) const {
    const bool by_itself =
        std::holds_alternative<Exited>(seen) || std::holds_alternative<Signaled>(seen);
    const bool has_cause = !by_itself && !std::holds_alternative<BackendFailed>(seen);
    ContainerState state{};
    try {
      // Wait even if the cause is known, since an engine is slow to remove what it thinks is
      // running.
      state = engine_.final_state(container_.name(), start_took_ms_, [&] { end_init(init); });
    } catch (const std::exception& error) {
      end_init(init);
      if (has_cause) return seen;
      return BackendFailed{
          concat(engine_.name(), " does not say how the container ended: ", error.what())};
    }
    if (has_cause) return seen;
    if (state.killed_for_memory && is_limited(job_.policy.limits.memory)) {
      return ResourceExhausted{"memory"};
    }
    const int status = exit_status(seen);
    const bool agrees = state.has_ended() && state.error.empty() &&
                        state.exit_code == static_cast<uint64_t>(status);
    if (agrees || !ending.emptied || !by_itself) return seen;
    return BackendFailed{concat("the command ended with ", status,
                                ", but the engine has the container as ", quote(state.status),
                                " with ", state.exit_code ? concat(*state.exit_code) : "no status",
                                state.error.empty() ? "" : ": ", state.error)};
  }

  Ending supervise(Streams& streams) {
    // It has to look while the container's mounts are still there, so the runner cannot add it.
    const auto guard_watch = make_guard_watch(plan_, job_.facts);
    std::vector<Extension*> extensions = job_.options.extensions;
    if (guard_watch) extensions.push_back(guard_watch.get());
    DiskWatch disk({.on_host = {staging_}});
    InitSupervisor supervisor(
        {job_.policy.limits, signals_, &streams, found_.cgroup.get(), extensions}, init_,
        {.hold = true, .disk = disk});
    supervisor.start();
    Ending ending = supervisor.wait();
    if (guard_watch && ending.emptied) {
      Receipt checked{.outcome = ending.outcome};
      guard_watch->finish(checked);
      ending.outcome = checked.outcome;
    }
    return ending;
  }

  void record_enforced(const Ending& ending) {
    Enforced& enforced = receipt_.enforced;
    enforced.namespaces = found_.enforced.namespaces;
    enforced.masks = found_.enforced.masks;
    enforced.limits.shm = found_.enforced.limits.shm;
    if (enforced.limits.pids) enforced.limits.pids = *enforced.limits.pids - 1;  // init's place
    if (plan_.root != RootMethod::kNotRoot) enforced.methods["root"] = "mapped";
    if (plan_.own_network) receipt_.network = NetworkLog{.unresolved = ending.unresolved};
  }

  const Engine& engine_;
  const Job job_;
  Receipt& receipt_;
  const Signals signals_;
  const CpuReservation reservation_;
  const Plan plan_;
  const ScratchFolder scratch_;
  const std::string staging_ = Resolver().resolve(scratch_.path()).real;
  Container container_{engine_};
  FilterProgram filter_;
  Started init_{};
  Examined found_;
  std::optional<Streams> streams_;
  std::string warning_;
  bool cancelled_ = false;
  int bare_containers_ = 0;
  uint64_t start_took_ms_ = 0;
};

class ContainerBackend : public Backend {
 public:
  ContainerBackend(const Policy& policy, HostFacts& facts)
      : engine_(policy, facts), image_(engine_.find_image(pinned_image(policy))) {
    fit_facts_to_container(policy, image_.settings, facts);
  }

  Strings missing(const Job& job) const override { return plan_container(job).missing; }

  Strings describe(const Job& job) const override {
    const Plan plan = plan_container(job, CpuReservation(job.policy.limits, nullptr).view());
    compile_filter(plan.filter);  // refuses unknown names
    const ContainerMounts mounts = plan_mounts(engine_, plan, join_path(scratch_root(), "RUN"));
    Strings lines;
    const Strings arguments = run_arguments(engine_, job, plan, mounts, "RUN", image_.id);
    for (const auto& word : engine_.command(arguments).arguments) {
      lines.push_back(concat(lines.empty() ? "" : "  ", printable(word)));
    }
    for (auto& line : describe_lockdown(plan)) lines.push_back(std::move(line));
    return lines;
  }

  std::unique_ptr<BackendSandbox> create(const Job& job, Receipt& receipt) override {
    receipt.backend["client"] = engine_.client();
    receipt.backend["image"] = *job.policy.image;
    if (!engine_.socket().empty()) receipt.backend["socket"] = engine_.socket();
    auto sandbox = std::make_unique<ContainerSandbox>(engine_, job, receipt);
    sandbox->create(image_);
    return sandbox;
  }

 private:
  Engine engine_;
  EngineImage image_;
};

}  // namespace

std::unique_ptr<Backend> make_container_backend(const Policy& policy, HostFacts& facts) {
  return std::make_unique<ContainerBackend>(policy, facts);
}

ImageSettings engine_image_settings(const Policy& policy, const HostFacts& facts) {
  return Engine(policy, facts).find_image(pinned_image(policy)).settings;
}

}  // namespace cordon
