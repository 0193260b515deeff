#include "base/process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

bool left_a_stuck_child = false;

}  // namespace

Process& Process::operator=(Process&& other) noexcept {
  kill();
  pid_ = other.detach();
  return *this;
}

Process Process::fork(std::string_view action, const std::function<void()>& work) {
  if (const pid_t child = check(::fork(), action)) return Process(child);
  try {
    work();
  } catch (...) {
    _exit(1);  // to unwind any further would run the parent's destructors
  }
  _exit(0);
}

void Process::signal(int number) const {
  if (*this) ::kill(pid_, number);
}

int Process::wait() {
  if (!*this) throw SystemError("wait for a child", ECHILD);
  int status = 0;
  const pid_t child = detach();
  check(retry([&] { return waitpid(child, &status, 0); }), "wait for a child");
  return status;
}

int Process::wait_for_exit_code() {
  const int status = wait();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Process::reap() noexcept {
  if (const pid_t child = detach(); child > 0) retry([&] { return waitpid(child, nullptr, 0); });
}

void Process::kill() noexcept {
  signal(SIGKILL);
  reap();
}

void Process::wait_unless_stuck(uint64_t patience_ms) noexcept {
  const uint64_t deadline = monotonic_ms() + patience_ms;
  const pid_t child = detach();
  for (useconds_t pause = 100; child > 0 && waitpid(child, nullptr, WNOHANG) == 0;
       pause = std::min(2 * pause, 10'000U)) {
    if (monotonic_ms() >= deadline) {
      left_a_stuck_child = true;
      return;
    }
    usleep(pause);
  }
}

void unblock_signal(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
}

bool has_stuck_child() { return left_a_stuck_child; }

}  // namespace cordon
