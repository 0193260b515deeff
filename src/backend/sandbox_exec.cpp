#include "backend/sandbox_exec.hpp"

#include "backend/sandbox_exec_profile.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "supervise/child.hpp"

namespace cordon {
namespace {

constexpr const char* kProgram = "/usr/bin/sandbox-exec";

// sandbox-exec's own failures look like any exit status. So a shell inside says, on a descriptor
// that the command does not get, that the profile is in force and whether the command can start.
std::string starter(int report) {
  return concat(
      R"(case $1 in */*) found=$1 ;; *) found=$(command -v -- "$1") ;; esac; )",
      R"(case $found in */*) [ -e "$found" ] || found= ;; esac; )",
      R"(case $found in '') state=missing ;; */*) state=barred; )",
      R"([ -d "$found" ] || [ ! -x "$found" ] || state=started ;; *) state=started ;; esac; )",
      "echo $state >&", report, R"(; [ $state != started ] || exec "$@" )", report, ">&-");
}

// A shell names only descriptors of one digit.
int free_digit(const std::vector<int>& kept) {
  for (int number = 9; number > 2; --number) {
    if (!contains(kept, number)) return number;
  }
  throw Refusal("the sandbox-exec backend needs one of the descriptors 3 to 9",
                "keep fewer of them");
}

Profile dry_profile(const Job& job) {
  return make_profile(job, Resolver().resolve(scratch_root(), "RUN").real);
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
  const Signals signals;
  sweep_scratch();
  ScratchFolder scratch;
  const std::string folder = Resolver().resolve(scratch.path()).real;
  const Profile profile = make_profile(job, folder);
  for (const char* name : {kProfileHome, kProfileTemp}) make_folders(join_path(folder, name));
  const std::string file = join_path(folder, "profile.sb");
  write_all(open_file(file, O_WRONLY | O_CREAT | O_EXCL, 0600).get(),
            join(profile.rules, "\n") + "\n");

  const Limits& limits = job.policy.limits;
  const int report = free_digit(job.options.keep_fds);
  Pipe state = make_pipe();
  HostCommand command{.arguments = {kProgram, "-f", file, "/bin/sh", "-c", starter(report), "sh"},
                      .descriptors = {{report, state.write.get()}},
                      .folder = profile.plan.chdir};
  command.arguments.insert(command.arguments.end(), job.command.begin(), job.command.end());
  for (const auto& [name, value] : profile.plan.environment) {
    command.environment.push_back(concat(name, "=", value));
  }
  for (const int number : job.options.keep_fds) command.descriptors[number] = number;
  supervise_child(std::move(command), job.options.stdio, limits, signals, receipt);
  state.write.reset();

  const std::string said(trim(read_all(state.read.get())));
  if (said == "missing") {
    receipt.outcome =
        NotStarted{concat(quote(job.command[0]), " was not found in the sandbox"), false};
  } else if (said == "barred") {
    receipt.outcome =
        NotStarted{concat("cannot run ", quote(job.command[0]), ": ", error_text(EACCES)), true};
  } else if (said != "started" && std::holds_alternative<Exited>(receipt.outcome)) {
    receipt.outcome = BackendFailed{concat("sandbox-exec ended with ", exit_status(receipt.outcome),
                                           " before the command started")};
    return;
  }
  receipt.enforced.limits.timeout = limits.timeout;
  receipt.enforced.limits.output = limits.output;
  receipt.enforced.masks = profile.masks;
  receipt.enforced.missing = profile.plan.missing;
  if (profile.plan.own_network) receipt.network.emplace();
  scratch.remove();
}

}  // namespace cordon
