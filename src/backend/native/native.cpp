#include "backend/native/native.hpp"

#include "backend/native/attempt.hpp"
#include "backend/native/background_free.hpp"
#include "backend/native/disk_layers.hpp"
#include "backend/native/failure.hpp"
#include "base/scratch.hpp"
#include "base/units.hpp"
#include "confine/report.hpp"
#include "host/kernel.hpp"
#include "plan/planner.hpp"
#include "plan/seccomp/filter.hpp"
#include "supervise/cgroup/cpu_reservation.hpp"

namespace cordon {
namespace {

// Neither distributions nor systemd hand out ids in this range, and each live run gets its own.
uint32_t spare_id() { return 0x7000'0000U + static_cast<uint32_t>(getpid()); }

RootMethod preferred_root_method(const Job& job) {
  if (!job.facts.caller.is_root) return RootMethod::kNotRoot;
  // Device nodes cannot be id-mapped, and a server knows its client by the real uid.
  const auto& files = job.policy.filesystem;
  return files.devices.empty() && files.sockets.empty() ? RootMethod::kMapped
                                                        : RootMethod::kShielded;
}

Plan plan_for(const Job& job, RootMethod root, const LimitView& limits = {}) {
  KernelFacts kernel{landlock_abi(), root, spare_id(), {}, limits, /*has_git_views=*/true};
  if (root == RootMethod::kShielded) kernel.exposure = find_root_exposure();
  Plan plan = make_plan(job.policy, job.facts, kernel);
  for (Extension* extension : job.options.extensions) extension->amend(plan);
  return plan;
}

void record_namespaces(const Plan& plan, Enforced& enforced) {
  enforced.namespaces = {"user", "mount", "pid", "ipc", "uts", "cgroup"};
  if (plan.own_network) enforced.namespaces.emplace_back("net");
  for (const auto& [target, action, optional] : plan.rules) {
    const auto* seal = std::get_if<Seal>(&action);
    const bool masks_with_grants = seal && seal->hides && target != "/";
    if (masks_with_grants || std::holds_alternative<Hide>(action)) enforced.masks.push_back(target);
    const auto* folder = std::get_if<Private>(&action);
    if (folder && target == "/dev/shm") enforced.limits.shm = folder->size;
  }
  if (plan.root != RootMethod::kNotRoot) {
    enforced.methods["root"] = plan.root == RootMethod::kMapped ? "mapped" : "shielded";
  }
}

std::unique_ptr<Cgroup> own_cgroup(const Job& job) {
  if (!needs_cgroup(job.policy.limits) || job.options.shared_cgroup) return nullptr;
  return make_cgroup(job.policy.limits, job.options.cgroup_parent,
                     job.policy.syscalls.nested.value_or(false));
}

bool outer_limits_still_hold(const OuterLimits& outer) {
  const OuterLimits now = read_outer_limits();
  return now.summary() == outer.summary() && now.available_memory >= outer.available_memory / 4 * 3;
}

// Removes what killed runs have left. A pool's worker makes hundreds of runs a second, so it does
// not look each time.
void sweep_leftovers(const RunOptions& options) {
  static uint64_t next_sweep_ms = 0;
  if (options.is_built_ahead && monotonic_ms() < next_sweep_ms) return;
  next_sweep_ms = monotonic_ms() + 1000;
  sweep_cgroups(options.cgroup_parent);
  sweep_scratch();
}

struct EarlyInit {
  std::unique_ptr<Cgroup> cgroup;
  std::unique_ptr<Attempt> attempt;
};

class NativeSandbox : public BackendSandbox {
 public:
  NativeSandbox(const Job& job, Receipt& receipt, EarlyInit early)
      : job_(job),
        receipt_(receipt),
        is_early_(early.attempt != nullptr),
        own_cgroup_(early.cgroup ? std::move(early.cgroup) : own_cgroup(job)),
        cgroup_(own_cgroup_ ? own_cgroup_.get() : job.options.shared_cgroup),
        early_attempt_(std::move(early.attempt)),
        reservation_(job.policy.limits, cgroup_, &outer_),
        plan_(plan_for(job, preferred_root_method(job), reservation_.view())),
        layers_(move_layers_to_disk_if_needed(plan_)),
        attempt_(std::move(early_attempt_)) {
    if (attempt_ && !attempt_->send_rest_of_plan(job, plan_)) attempt_.reset();
    launch_attempt();
  }

  bool is_ready() override {
    return await_built() && !attempt_->has_broken() &&
           (monotonic_ms() - created_ms_ <= 1000 || outer_limits_still_hold(outer_));
  }

  std::optional<SandboxInside> inside() const override {
    SandboxInside inside{plan_, cgroup_, receipt_.enforced};
    record_enforced(plan_, job_, cgroup_, inside.enforced);
    record_namespaces(plan_, inside.enforced);
    inside.enforced.outer_limits = outer_.summary();
    return inside;
  }

  void start(const Strings& command) override {
    command_ = &command;
    if (attempt_) attempt_->start(command);
  }

  void wait() override {
    if (await_built()) sweep_leftovers(job_.options);
    if (!attempt_) return;
    Ending ending = failed_ending_ ? std::move(*failed_ending_) : attempt_->wait();
    if (is_early_) free_after_exit(ending.root, std::move(ending.mounts));
    if (!record_ending(ending, plan_, job_, cgroup_, receipt_)) return;
    record_namespaces(plan_, receipt_.enforced);
    if (plan_.own_network)
      receipt_.network = NetworkLog{.unresolved = std::move(ending.unresolved)};
  }

  Process take_idle_init() override { return attempt_ ? attempt_->take_idle_init() : Process(); }

 private:
  void launch_attempt() try {
    if (!attempt_) attempt_ = std::make_unique<Attempt>(job_, plan_, Attempt::kWholePlan, cgroup_);
    attempt_->make_supervisor(job_, plan_, outer_, signals_);
  } catch (const StageError& error) {
    attempt_.reset();
    receipt_.outcome = namespace_failure(error.code(), error.what(), job_.facts.caller);
  }

  // Only trying tells whether every granted file system can be id-mapped. If not, nothing has run
  // yet, and root's command gets a second sandbox that does without.
  bool await_built() {
    if (!attempt_ || failed_ending_) return false;
    if (attempt_->await_built()) return true;
    Ending& ending = failed_ending_.emplace(attempt_->wait());
    const bool needs_shield = plan_.root == RootMethod::kMapped && ending.failure &&
                              ending.failure->stage == InitReport::kIdMap;
    if (!needs_shield) return false;
    attempt_.reset();
    if (ending.asked_to_end != 0) {
      receipt_.outcome = Cancelled{ending.asked_to_end};
      return false;
    }
    failed_ending_.reset();
    plan_ = plan_for(job_, RootMethod::kShielded, reservation_.view());
    launch_attempt();
    if (command_) start(*command_);
    return await_built();
  }

  const Job job_;
  Receipt& receipt_;
  const bool is_early_;
  const uint64_t created_ms_ = monotonic_ms();
  const Signals signals_;
  const std::unique_ptr<Cgroup> own_cgroup_;
  Cgroup* const cgroup_;
  std::unique_ptr<Attempt> early_attempt_;  // a refusal has to end it before its cgroup goes
  const OuterLimits outer_ = read_outer_limits();
  const CpuReservation reservation_;
  Plan plan_;
  const std::optional<ScratchFolder> layers_;
  std::unique_ptr<Attempt> attempt_;  // null if init could not be started
  const Strings* command_ = nullptr;
  std::optional<Ending> failed_ending_;  // set if the attempt ended before it was built
};

class NativeBackend : public Backend {
 public:
  Strings missing(const Job& job) const override {
    return plan_for(job, preferred_root_method(job)).missing;
  }

  Strings describe(const Job& job) const override {
    const CpuReservation reservation(job.policy.limits, nullptr);
    const Plan plan = plan_for(job, preferred_root_method(job), reservation.view());
    if (!plan.filter.is_builtin()) compile_filter(plan.filter);  // refuses unknown names
    return cordon::describe(plan);
  }

  std::unique_ptr<BackendSandbox> create(const Job& job, Receipt& receipt) override {
    return std::make_unique<NativeSandbox>(job, receipt, std::move(early));
  }

  EarlyInit early;
};

}  // namespace

std::unique_ptr<Backend> make_native_backend() { return std::make_unique<NativeBackend>(); }

std::unique_ptr<Backend> start_native_backend_early(const Job& job) {
  auto backend = std::make_unique<NativeBackend>();
  auto& [cgroup, attempt] = backend->early;
  try {
    cgroup = own_cgroup(job);
    const KernelFacts kernel{.root = preferred_root_method(job), .spare_id = spare_id()};
    attempt = std::make_unique<Attempt>(job, plan_frame(job.policy, job.facts, kernel),
                                        Attempt::kFrameOnly, cgroup.get());
  } catch (const std::exception&) {
    // create() meets the same error, but only after whatever is wrong with the policy.
  }
  return backend;
}

}  // namespace cordon
