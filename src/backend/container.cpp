#include "backend/container.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "backend/container_engine.hpp"
#include "backend/container_init.hpp"
#include "backend/container_plan.hpp"
#include "backend/native.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "plan/filter.hpp"
#include "plan/planner.hpp"
#include "supervise/allotment.hpp"
#include "supervise/guard_watch.hpp"

namespace cordon {
namespace {

constexpr int kInitPatienceMs = 20'000;

ImageReference pinned_image(const Policy& policy) {
  if (!policy.image) throw Refusal("a container needs an image", "add --image NAME@sha256:DIGEST");
  return parse_image_reference(*policy.image);
}

// A container on record, which is removed on every way out.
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
    client_.emplace(std::move(command));
  }

  bool remove() {
    if (!claim_.lock) return true;
    const Fd lock = std::move(claim_.lock);
    client_.reset();
    return engine_.remove(claim_.path);
  }

 private:
  const Engine& engine_;
  ClaimedFolder claim_;
  std::optional<ClientCall> client_;
};

// The command's own status counts only where the engine's record agrees with it.
Outcome judge(const Outcome& seen, const Ending& ending, const std::optional<ContainerState>& state,
              const Limits& limits) {
  const bool by_itself =
      std::holds_alternative<Exited>(seen) || std::holds_alternative<Signaled>(seen);
  if (!by_itself && !std::holds_alternative<BackendFailed>(seen)) return seen;
  if (!state) return BackendFailed{"the engine has no record of how the container ended"};
  if (state->killed_for_memory && is_limited(limits.memory)) return ResourceExhausted{"memory"};
  if (!ending.emptied || !by_itself) return seen;
  if ((state->status != "exited" && state->status != "stopped") || !state->error.empty() ||
      state->exit_code != static_cast<uint64_t>(exit_status(seen))) {
    return BackendFailed{concat("the command ended with ", exit_status(seen),
                                ", but the engine has the container as ", quote(state->status),
                                " with ", state->exit_code, " ", state->error)};
  }
  return seen;
}

// One run, from the engine's first word to its last.
class ContainerRun {
 public:
  ContainerRun(const Engine& engine, const Job& job, Receipt& receipt)
      : engine_(engine),
        job_(job),
        receipt_(receipt),
        allotment_(job.policy.limits, nullptr),
        plan_(plan_container(job, allotment_.view())) {}

  void carry_out(const EngineImage& image) {
    const std::string staging = Resolver().resolve(scratch_.path()).real;
    Fd listener = listen_for_init(join_path(staging, kStagedSocket));
    ContainerMounts mounts = plan_mounts(plan_, staging);
    mounts.prepare();
    container_.start(run_arguments(engine_, job_, plan_, mounts, container_.name(), image.id),
                     staging);
    // While the engine works.
    const FilterProgram filter = compile_filter(plan_.filter);
    receipt_.backend["client_sha256"] = engine_.hash_client();
    engine_.sweep();
    sweep_scratch();

    Started init = await_init(std::move(listener));
    if (!init.channel) return;
    const Enforced found = examine(init.init, mounts);
    const Ending ending = follow(init, filter);
    if (record_ending(ending, plan_, job_, cgroup_.get(), receipt_)) record(found, ending);

    shutdown(init.channel.get(), SHUT_RDWR);  // a companion's process may hold it too
    pollfd ended{init.pidfd.get(), POLLIN};
    retry([&] { return poll(&ended, 1, kEnginePatienceMs); });
    receipt_.outcome =
        judge(receipt_.outcome, ending, engine_.final_state(container_.name()), job_.policy.limits);
    if (!container_.remove()) {
      receipt_.outcome = BackendFailed{concat("cannot remove the container ", container_.name())};
    }
  }

 private:
  // Without a channel if the run was cancelled first.
  Started await_init(Fd listener) {
    // Even if the run is cancelled meanwhile, since a container that is half made cannot be
    // removed.
    if (const Captured answer = container_.client().finish(); answer.status != 0)
      refuse_start(answer);
    while (const auto signal = signals_.take()) {
      if (!asks_to_end(signal->number)) continue;
      receipt_.outcome = Cancelled{signal->number};
      return {};
    }
    pollfd connected{listener.get(), POLLIN};
    if (retry([&] { return poll(&connected, 1, kInitPatienceMs); }) <= 0) {
      throw Refusal(concat("Cordon's init did not answer from ", engine_.name(), "'s container"),
                    "use an engine that runs on this host's kernel, or --backend native");
    }
    Fd channel(check(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept init"));
    ucred peer{};
    socklen_t size = sizeof peer;
    check(getsockopt(channel.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify init");
    if (peer.uid != plan_.outside.uid || peer.pid == 0) {
      throw Refusal(
          concat(engine_.name(), " runs its containers under other users or out of sight"),
          "use an engine of this host that does not remap users, rootless podman with no "
          "--engine-socket, or --backend native");
    }
    return {peer.pid, Fd(check(syscall(SYS_pidfd_open, peer.pid, 0), "watch init")),
            std::move(channel)};
  }

  [[noreturn]] void refuse_start(const Captured& answer) {
    engine_.find_image(pinned_image(job_.policy), /*afresh=*/true);
    throw Refusal(concat(engine_.name(), " did not start the container: ", complaint(answer)),
                  "change what it objects to, or use --backend native");
  }

  // Asks the kernel, not the engine, what the container has. Nothing of the command's runs yet.
  Enforced examine(pid_t init, const ContainerMounts& mounts) {
    const Fd process = open_file(concat("/proc/", init), O_PATH);
    const Fd root = open_file("root", O_PATH, 0, process.get());
    const auto demand = [&](bool holds, std::string_view what) {
      if (holds) return;
      throw Refusal(concat(engine_.name(), " did not give the container ", what),
                    "look at the engine's own settings, or use --backend native");
    };
    const std::string status = read_if_regular("status", process.get()).value_or("");
    demand(status.find("CapBnd:\t0000000000000000\n") != std::string::npos &&
               status.find("CapPrm:\t0000000000000000\n") != std::string::npos &&
               status.find("NoNewPrivs:\t1\n") != std::string::npos,
           "an empty set of privileges");
    Enforced found{.masks = mounts.masks()};
    for (const std::string name : {"user", "mount", "pid", "ipc", "uts", "cgroup", "net"}) {
      const std::string link = name == "mount" ? "ns/mnt" : "ns/" + name;
      const auto theirs = read_link(link, process.get());
      const bool is_own = theirs && theirs != read_link("/proc/self/" + link);
      if (name == "net" && !plan_.own_network) {
        demand(!is_own, "this host's network");
        continue;
      }
      demand(is_own || name == "user", concat("a ", name, " namespace"));
      if (is_own) found.namespaces.push_back(name);
    }
    const Limits& limits = job_.policy.limits;
    if (is_limited(limits.shm)) {
      struct statfs shm {};
      check(fstatfs(open_file("dev/shm", O_PATH, 0, root.get()).get(), &shm), "inspect /dev/shm");
      found.limits.shm = shm.f_blocks * shm.f_bsize;
      demand(*found.limits.shm - *limits.shm < static_cast<uint64_t>(shm.f_bsize),
             "that --shm-size");
    }
    if (needs_cgroup(limits)) cgroup_ = adopt_cgroup(limits, init);
    mounts.check_shown(root.get());
    mounts.lend(open_file("ns/mnt", O_RDONLY, 0, process.get()).get());
    return found;
  }

  Ending follow(const Started& init, const FilterProgram& filter) {
    const RunOptions& options = job_.options;
    Streams streams(options.stdio, {.output = job_.policy.limits.output,
                                    .other_user = plan_.outside.uid != job_.facts.caller.id.uid,
                                    .mounts_stdin = false});
    Launch launch = launch_for(job_, plan_, streams, nullptr);
    launch.filter = filter;
    const bool needs_namespaces =
        !options.companions.empty() && geteuid() != 0 && !engine_.is_rootless();
    send_launch(init.channel.get(), launch, needs_namespaces || plan_.inside != plan_.outside);
    streams.close_inside_ends();
    // It has to look while the container's mounts are still there, so the runner cannot add it.
    const auto guard_watch = make_guard_watch(job_.policy, job_.facts);
    std::vector<Companion*> companions = options.companions;
    if (guard_watch) {
      Plan plan = plan_;
      guard_watch->amend(plan);
      companions.push_back(guard_watch.get());
    }
    Ending ending =
        supervise({init, job_.policy.limits, signals_, streams, cgroup_.get(), companions, true});
    if (guard_watch && ending.emptied) {
      Receipt checked{.outcome = ending.outcome};
      guard_watch->finish(checked);
      ending.outcome = checked.outcome;
    }
    return ending;
  }

  void record(const Enforced& found, const Ending& ending) {
    Enforced& enforced = receipt_.enforced;
    enforced.namespaces = found.namespaces;
    enforced.masks = found.masks;
    enforced.limits.shm = found.limits.shm;
    if (plan_.root != RootMethod::kNotRoot) enforced.methods["root"] = "mapped";
    if (plan_.own_network) receipt_.network = NetworkLog{.unresolved = ending.unresolved};
  }

  const Engine& engine_;
  const Job& job_;
  Receipt& receipt_;
  const Signals signals_;
  const Allotment allotment_;
  const Plan plan_;
  const ScratchFolder scratch_;
  Container container_{engine_};
  std::unique_ptr<Cgroup> cgroup_;
};

class ContainerBackend : public Backend {
 public:
  ContainerBackend(const Policy& policy, HostFacts& facts)
      : engine_(policy, facts), image_(engine_.find_image(pinned_image(policy))) {
    fit_facts_to_container(policy, image_.settings, facts);
  }

  Strings missing(const Job& job) const override { return plan_container(job).missing; }

  Strings describe(const Job& job) const override {
    const Plan plan = plan_container(job, Allotment(job.policy.limits, nullptr).view());
    compile_filter(plan.filter);  // refuses unknown names
    const ContainerMounts mounts = plan_mounts(plan, join_path(scratch_root(), "RUN"));
    Strings lines;
    const Strings arguments = run_arguments(engine_, job, plan, mounts, "RUN", image_.id);
    for (const auto& word : engine_.command(arguments).arguments) {
      lines.push_back(concat(lines.empty() ? "" : "  ", printable(word)));
    }
    for (auto& line : describe_lockdown(plan)) lines.push_back(std::move(line));
    return lines;
  }

  void run(const Job& job, Receipt& receipt) const override {
    receipt.backend["client"] = engine_.client();
    receipt.backend["image"] = *job.policy.image;
    if (!engine_.socket().empty()) receipt.backend["socket"] = engine_.socket();
    ContainerRun(engine_, job, receipt).carry_out(image_);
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
