#include "conformance/doctor.hpp"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "confine/identity.hpp"
#include "confine/lockdown.hpp"
#include "conformance/scene.hpp"
#include "host/kernel.hpp"

namespace cordon::conformance {
namespace {

// 0, or the error that `attempt` met in a process of its own.
int error_in_child(void (*attempt)()) {
  const pid_t child = check(fork(), "fork");
  if (child != 0) return wait_for(child);
  try {
    attempt();
  } catch (const SystemError& error) {
    _exit(error.code());
  }
  _exit(0);
}

// AppArmor may grant the namespace and withhold the power to use it.
void use_user_namespace() {
  const Identity id{geteuid(), getegid()};
  check(unshare(CLONE_NEWUSER), "make a user namespace");
  write_id_maps(open_file("/proc/self", O_PATH).get(), id, id);
  check(unshare(CLONE_NEWNS), "make a mount namespace");
}

void load_open_filter() {
  const sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  load_filter({&allow, 1});
}

Mechanism try_user_namespaces() {
  Mechanism found{"user_namespaces", "the native backend"};
  const int error = error_in_child(use_user_namespace);
  found.works = error == 0;
  if (found.works) return found;
  const Refusal refusal = user_namespace_refusal(error);
  found.detail = refusal.what();
  found.fix = refusal.fix();
  return found;
}

Mechanism try_seccomp() {
  Mechanism found{"seccomp", "the system call filter, which every backend needs"};
  const int error = error_in_child(load_open_filter);
  found.works = error == 0;
  if (found.works) return found;
  found.detail = "cannot load a filter: " + error_text(error);
  found.fix = "boot a kernel with CONFIG_SECCOMP_FILTER";
  return found;
}

std::string how_it_was_done(const Enforced& enforced) {
  Strings parts;
  if (enforced.cgroup) parts.push_back("cgroup " + *enforced.cgroup);
  for (const auto& [what, how] : enforced.methods) parts.push_back(concat(what, ": ", how));
  return join(parts, ", ");
}

Mechanism try_run(const Scene& scene, Mechanism found, const Strings& options,
                  const Strings& act = {"nothing"}) {
  const Sighting sighting = scene.in_sandbox({.act = act, .options = options});
  found.works = sighting.seen == Seen::kDone;
  const auto* refused =
      sighting.receipt ? std::get_if<Refused>(&sighting.receipt->outcome) : nullptr;
  if (found.works && sighting.receipt) {
    found.detail = how_it_was_done(sighting.receipt->enforced);
    if (options.empty() || options[0] == "--backend")
      found.missing = sighting.receipt->enforced.missing;
  } else {
    found.detail = refused ? refused->reason : sighting.detail;
    found.fix = refused ? refused->fix : "see what cordon conformance finds";
  }
  return found;
}

}  // namespace

std::vector<Mechanism> diagnose(const Subject& subject) {
  const Scene scene(subject);
  const Mechanism native = try_run(scene, {kDefaultSandbox, "the default sandbox"}, {});
  Mechanism landlock = try_run(scene, {"landlock", "--backend landlock, which needs no namespaces"},
                               {"--backend", "landlock"});
  if (landlock.works) landlock.detail = concat("ABI ", landlock_abi());
  std::vector<Mechanism> found{try_user_namespaces(), try_seccomp(), native, landlock};

  // Either backend can enforce these.
  const auto try_limit = [&](const char* id, const char* option, const char* value) {
    Strings options{option, value};
    if (!native.works && landlock.works) options.insert(options.end(), {"--backend", "landlock"});
    found.push_back(try_run(scene, {id, option}, options));
  };
  try_limit("memory_limit", "--memory", "256M");
  try_limit("cpu_limit", "--cpus", "1");
  try_limit("pids_limit", "--pids", "64");
  try_limit("cpu_time_limit", "--cpu-time", "1m");
  found.push_back(try_run(scene, {"workspace_copy", "--workspace-mode copy, --changes and verify"},
                          {"--workspace-mode", "copy"}, {"create", "new"}));
  found.push_back(try_run(scene, {"relay", "--allow, --allow-private and --publish"},
                          {"--allow", "never-asked.invalid"}));
  found.push_back(try_run(scene, {"nesting", "--nested"}, {"--nested"}, {"user-namespace"}));
  return found;
}

}  // namespace cordon::conformance
