#include "network/netns/namespace.hpp"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <exception>
#include <memory>

#include "base/error.hpp"
#include "network/proxy/sockets.hpp"

namespace cordon {
namespace {

// An ordinary user's process cannot come back from a user namespace, so a child goes instead. The
// caller sleeps until it has ended.
void call_in_child(int namespaces, const std::function<void()>& work) {
  struct Call {
    const std::function<void()>& work;
    std::exception_ptr error;
  } call{work};
  const auto entry = [](void* argument) {
    auto* given = static_cast<Call*>(argument);
    try {
      given->work();
    } catch (...) {
      given->error = std::current_exception();
    }
    return 0;
  };
  constexpr size_t kStack = size_t{120} << 10;
  const auto stack = std::make_unique_for_overwrite<char[]>(kStack);
  const pid_t child = check(
      clone(entry, stack.get() + kStack, namespaces | CLONE_VM | CLONE_VFORK | CLONE_FILES, &call),
      "start a process for a network namespace");
  int status = 0;
  check(retry([&] { return waitpid(child, &status, __WALL); }), "reap a child");
  if (call.error) std::rethrow_exception(call.error);
  if (status != 0) throw SystemError("work in a network namespace", EINTR);
}

}  // namespace

NetworkNamespace NetworkNamespace::of_socket(int socket) {
  return NetworkNamespace(Fd(check(ioctl(socket, SIOCGSKNS), "open a network namespace")));
}

NetworkNamespace NetworkNamespace::create() {
  Fd inside;
  call_in_child(CLONE_NEWUSER | CLONE_NEWNET, [&] {
    inside = Fd(check(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  });
  return of_socket(inside.get());
}

void NetworkNamespace::visit(const std::function<void()>& work) const {
  call_in_child(0, [&] {
    if (setns(descriptor(), CLONE_NEWNET) < 0) {
      const Fd owner(check(ioctl(descriptor(), NS_GET_USERNS), "open a user namespace"));
      check(setns(owner.get(), CLONE_NEWUSER), "enter a user namespace");
      check(setns(descriptor(), CLONE_NEWNET), "enter a network namespace");
    }
    work();
  });
}

Fd SocketSupply::take(bool v4) try {
  constexpr size_t kBatch = 8;
  std::vector<Fd>& spare = v4 ? v4_ : v6_;
  if (spare.empty()) {
    // The table of descriptors grows now, since growing it while it is shared takes milliseconds.
    while (spare.size() < kBatch)
      spare.emplace_back(fcntl(source_.descriptor(), F_DUPFD_CLOEXEC, 0));
    spare.clear();
    source_.visit([&] {
      while (spare.size() < kBatch) {
        spare.emplace_back(check(tcp_socket(v4).release(), "make a socket"));
      }
    });
  }
  Fd taken = std::move(spare.back());
  spare.pop_back();
  return taken;
} catch (const SystemError& error) {
  errno = error.code();
  return {};
}

}  // namespace cordon
