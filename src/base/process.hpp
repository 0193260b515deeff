#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace cordon {

// A process that waits for a hung file system does not end, even of SIGKILL. This is how long a run
// that is out of time or cancelled waits for the processes that it has killed.
inline constexpr uint64_t kKillPatienceMs = 3000;

// A child process. Unless it has been reaped or detached, it is killed and reaped with this object.
class Process {
 public:
  Process() = default;
  explicit Process(pid_t pid) : pid_(pid) {}
  Process(Process&& other) noexcept : pid_(other.detach()) {}
  Process& operator=(Process&& other) noexcept;
  ~Process() { kill(); }

  // Calls `work` in a copy of this process, which then exits with 0, or with 1 if it throws.
  // `action` completes "cannot ..." if there is no new process.
  static Process fork(std::string_view action, const std::function<void()>& work);

  explicit operator bool() const { return pid_ > 0; }
  pid_t pid() const { return pid_; }

  void signal(int number) const;
  // Reaps it, and returns the status that waitpid() gives.
  int wait();
  // Reaps it, and returns what a shell would: the exit code, or 128 + the signal.
  int wait_for_exit_code();
  // These do nothing if there is no process, so destructors can call them.
  void reap() noexcept;
  void kill() noexcept;
  // Reaps it, unless it takes longer than this to end. It is then left alone.
  void wait_unless_stuck(uint64_t patience_ms) noexcept;
  // Leaves it running.
  pid_t detach() { return std::exchange(pid_, 0); }

 private:
  pid_t pid_ = 0;
};

// Tells whether wait_unless_stuck() has left a child. A wait for all might then never return.
bool has_stuck_child();

void unblock_signal(int number);

void close_all_but(std::vector<int> kept);
// Call it in a child that has just been forked. It closes every descriptor but `kept`. Where the
// system can, it kills the child with its parent. Elsewhere the child has to watch a channel.
void part_from_parent(const std::vector<int>& kept);

}  // namespace cordon
