#include "confine/parent.hpp"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/error.hpp"

namespace cordon {

Child fork_with(uint64_t flags, int cgroup) {
  int pidfd = -1;
  long pid = 0;
  if (cgroup < 0) {
    // The filters of containers answer clone3 with ENOSYS, so this uses clone.
    pid = syscall(SYS_clone, flags | CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, nullptr, nullptr);
  } else {
    clone_args arguments{.flags = flags | CLONE_PIDFD | CLONE_INTO_CGROUP,
                         .pidfd = reinterpret_cast<uint64_t>(&pidfd),
                         .exit_signal = SIGCHLD,
                         .cgroup = static_cast<uint64_t>(cgroup)};
    pid = syscall(SYS_clone3, &arguments, sizeof arguments);
  }
  check(pid, flags == 0 ? "start a process" : "start a process in new namespaces");
  return {static_cast<pid_t>(pid), Fd(pid == 0 ? -1 : pidfd)};
}

Fd leave_callers_session() {
  if (getsid(0) != getpid()) check(setsid(), "leave the caller's session");
  // Ignoring SIGCHLD would have the kernel throw away every exit status.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigfillset(&signals);
  check(sigprocmask(SIG_SETMASK, &signals, nullptr), "block the signals");
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return Fd(check(signalfd(-1, &signals, SFD_CLOEXEC), "watch for children"));
}

Fd take_terminal(int master, const PrivateTerminal& wanted) {
  const int unlocked = 0;
  check(ioctl(master, TIOCSPTLCK, &unlocked), "unlock a terminal");
  Fd terminal(check(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal"));
  check(tcsetattr(terminal.get(), TCSANOW, &wanted.settings), "set up the terminal");
  check(ioctl(terminal.get(), TIOCSWINSZ, &wanted.size), "size the terminal");
  check(ioctl(terminal.get(), TIOCSCTTY, 0), "take the terminal");
  return terminal;
}

void make_command_group(const Launch& launch, pid_t command, int terminal) {
  check(setpgid(command, command), "make the command's group");
  if (launch.terminal && launch.terminal->foreground) {
    check(tcsetpgrp(terminal, command), "give the command the terminal");
  }
}

}  // namespace cordon
