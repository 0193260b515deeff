#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <array>

#include "base/message.hpp"
#include "bwrap/sandbox.hpp"

namespace cordon::bwrap {
namespace {

constexpr const char* kNoLoopback = "loopback: Failed RTM_NEWADDR";

struct NetworkJob {
  int owner;
  int made = -1;
  int namespace_error = 0, loopback_error = 0;
};

Fd open_socket() { return Fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

// Returns 0, or errno.
int raise_loopback() {
  const Fd any = open_socket();
  ifreq loopback{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  return any && ioctl(any.get(), SIOCSIFFLAGS, &loopback) == 0 ? 0 : errno;
}

// This runs in a process of its own, so that the monitor stays out of the sandbox's namespaces.
int make_network(void* argument) {
  NetworkJob& job = *static_cast<NetworkJob*>(argument);
  if ((job.owner >= 0 && setns(job.owner, CLONE_NEWUSER) < 0) || unshare(CLONE_NEWNET) < 0) {
    job.namespace_error = errno;
    return 0;
  }
  job.loopback_error = raise_loopback();
  job.made = ioctl(open_socket().get(), SIOCGSKNS);
  if (job.made < 0) job.namespace_error = errno;
  return 0;
}

}  // namespace

void start_loopback() {
  if (const int error = raise_loopback()) throw Failure(kNoLoopback, error);
}

Failure namespace_failure(int code, bool with_user_namespace) {
  if (code == EPERM && with_user_namespace) {
    return Failure(
        "No permissions to create a new namespace, likely because the kernel does not allow "
        "non-privileged user namespaces. Run cordon doctor for the fix.");
  }
  if (code != ENOSPC) return {"Creating new namespace failed", code};
  return Failure(
      "Creating new namespace failed: nesting depth or /proc/sys/user/max_*_namespaces exceeded "
      "(ENOSPC)");
}

// An error goes to the child as text. If the child has failed first, nobody reads it.
void send_network(int channel, int owner) {
  NetworkJob job{owner};
  alignas(16) std::array<char, 16384> stack;
  const pid_t maker = clone(make_network, stack.data() + stack.size(),
                            CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &job);
  if (maker < 0) job.namespace_error = errno;
  const Fd made(job.made);
  if (job.namespace_error != 0) {
    send_message(channel, namespace_failure(job.namespace_error, false).what());
  } else if (job.loopback_error != 0) {
    send_message(channel, Failure(kNoLoopback, job.loopback_error).what());
  } else {
    send_message(channel, "network", std::array{made.get()});
  }
  if (maker > 0) waitpid(maker, nullptr, 0);
}

void join_network(int channel) {
  const Message message = receive_message(channel);
  if (message.bytes.empty()) _exit(kFailed);
  if (message.descriptors.empty()) throw Failure(message.bytes);
  must(setns(message.descriptors[0].get(), CLONE_NEWNET), "Creating new namespace failed");
}

}  // namespace cordon::bwrap
