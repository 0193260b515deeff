#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/program.hpp"
#include "confine/identity.hpp"
#include "confine/lockdown.hpp"
#include "conformance/doctor.hpp"
#include "host/kernel.hpp"

namespace cordon::conformance {
namespace {

// Calls `attempt` in a child process, and returns its errno, or 0.
int error_in_child(void (*attempt)()) {
  const auto work = [&] {
    try {
      attempt();
    } catch (const SystemError& error) {
      _exit(error.code());
    }
  };
  return Process::fork("fork", work).wait_for_exit_code();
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

}  // namespace

std::vector<Mechanism> try_kernel() {
  Mechanism namespaces{"user_namespaces", "the native backend", true};
  if (const int error = error_in_child(use_user_namespace)) {
    const Refusal refusal = user_namespace_refusal(error);
    namespaces = {namespaces.id, namespaces.enables, false, refusal.what(), refusal.fix()};
  }
  Mechanism seccomp{"seccomp", "the system call filter, which every backend needs", true};
  if (const int error = error_in_child(load_open_filter)) {
    seccomp = {seccomp.id, seccomp.enables, false, "cannot load a filter: " + error_text(error),
               "boot a kernel with CONFIG_SECCOMP_FILTER"};
  }
  return {namespaces, seccomp};
}

}  // namespace cordon::conformance
