#include "backend/seatbelt/sandbox_exec.hpp"

#include "backend/seatbelt/profile.hpp"
#include "backend/seatbelt/start.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/platform.hpp"
#include "base/scratch.hpp"
#include "network/loopback_proxy.hpp"
#include "supervise/child.hpp"

namespace cordon {
namespace {

constexpr const char* kProgram = "/usr/bin/sandbox-exec";

LoopbackProxy* proxy_of(const Job& job) {
  for (Extension* extension : job.options.extensions) {
    if (auto* proxy = dynamic_cast<LoopbackProxy*>(extension)) return proxy;
  }
  if (!needs_relay(job.policy)) return nullptr;
  throw std::logic_error("this run has no proxy for its allowed hosts");
}

RunPlaces places_for(const std::string& scratch, std::string proxy_port) {
  RunPlaces places{scratch, concat(base_name(scratch), ".run"), {}, std::move(proxy_port)};
  for (const auto& folder : user_folders()) {
    places.user_folders.push_back(Resolver().resolve(normal_path(folder)).real);
  }
  return places;
}

// The run's folders among the user's. Each is named after the scratch folder, and is left over
// once that is gone.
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

std::string write_profile(const Profile& profile, const std::string& scratch) {
  std::string file = join_path(scratch, "profile.sb");
  write_all(open_file(file, O_WRONLY | O_CREAT | O_EXCL, 0600).get(),
            join(profile.rules, "\n") + "\n");
  return file;
}

StartReport start_and_supervise(const Job& job, const Profile& profile, const std::string& file,
                                const Signals& signals, Receipt& receipt) {
  std::pair<Fd, Fd> ends = make_socket_pair();
  const int starter = ends.first.get();
  HostCommand command;
  for (const int number : job.options.keep_fds) command.descriptors[number] = number;
  int spare = 3;
  while (command.descriptors.contains(spare)) ++spare;
  command.descriptors[spare] = ends.second.get();
  command.arguments = {kProgram, "-f", file, own_program(), kStarterCommand, concat(spare)};
  const auto release = [&] {
    ends.second.reset();
    order_start(starter, profile.plan, job.command);
  };
  supervise_child({std::move(command), job.options.stdio, job.policy.limits, signals,
                   job.options.extensions, release},
                  receipt);
  return read_start_report(starter, profile.plan, job.command);
}

}  // namespace

Strings SandboxExecBackend::missing(const Job& job) const { return dry_profile(job).plan.missing; }

Strings SandboxExecBackend::describe(const Job& job) const {
  Profile profile = dry_profile(job);
  for (const auto& name : profile.plan.missing) profile.rules.push_back("; missing " + name);
  return profile.rules;
}

void SandboxExecBackend::run(const Job& job, Receipt& receipt) const {
  if (access(kProgram, X_OK) < 0) {
    throw Refusal(concat("there is no ", kProgram, ", which only macOS has"),
                  "use --backend native; cordon policy --plan prints the profile anywhere");
  }
  refuse_the_unenforceable(job);
  const Signals signals;
  // The proxy forks, and must not hold the scratch folder's lock.
  LoopbackProxy* proxy = proxy_of(job);
  std::string port = proxy ? concat(proxy->open()) : "";
  sweep_scratch();
  const ScratchFolder scratch;
  const RunPlaces places = places_for(Resolver().resolve(scratch.path()).real, std::move(port));
  const OwnUserFolders own_folders(places);
  const Profile profile = make_profile(job, places);
  profile.relocation.create_folders();

  const StartReport report =
      start_and_supervise(job, profile, write_profile(profile, places.scratch), signals, receipt);
  const bool ended_by_itself = std::holds_alternative<Exited>(receipt.outcome) ||
                               std::holds_alternative<Signaled>(receipt.outcome);
  if (!report.was_confined && ended_by_itself) {
    receipt.outcome = BackendFailed{concat("sandbox-exec ended with ", exit_status(receipt.outcome),
                                           " before the command started")};
    return;
  }
  if (report.failure) receipt.outcome = *report.failure;
  if (std::holds_alternative<Refused>(receipt.outcome)) return;
  receipt.enforced.limits.timeout = job.policy.limits.timeout;
  receipt.enforced.limits.output = job.policy.limits.output;
  receipt.enforced.masks = profile.masks;
  receipt.enforced.missing = profile.plan.missing;
  if (profile.plan.own_network) receipt.network.emplace();
}

}  // namespace cordon
