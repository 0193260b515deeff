#pragma once

#include <sys/resource.h>

#include <deque>
#include <string>

#include "runner/pool/ticket.hpp"
#include "runner/runner.hpp"

namespace cordon {

inline constexpr size_t kMostJobs = 1024;

// Follows `extends`, and fixes the workspace and the backend. Refuses a policy that cannot be run.
RunRequest settle_base(RunRequest base);

// Workers with sandboxes that are built ahead and used once. It takes over the process's children,
// and the process must have one thread.
class WarmPool {
 public:
  // Keeps `size` sandboxes of the base policy ready, as far as descriptors allow. With a backend
  // other than native it keeps none, and each run has a worker of its own.
  WarmPool(RunRequest base, size_t size);
  WarmPool(const WarmPool&) = delete;
  WarmPool& operator=(const WarmPool&) = delete;
  // Stops the lasting sandboxes that it has started, and waits for them and for its runs.
  ~WarmPool();

  // A policy that is asked for again is kept warm too. A run with streams of its own is never warm.
  Ticket take(const Task& task, std::array<Fd, 3> streams = {});

  // Call maintain() when this is readable, and after a take() once its run is under way.
  int descriptor() const { return returns_.first.get(); }
  void maintain();
  // Call it after the last take(). No more sandboxes are built.
  void wind_down();

 private:
  struct Spare {
    Ticket ticket;
    uint64_t label;
  };
  struct Recent {
    std::string policy;
    uint64_t label;
  };

  void collect_returns();
  Ticket start_worker(const std::string& policy, std::optional<uint64_t> label, bool ahead,
                      std::array<Fd, 3> streams = {});
  Ticket start_sandbox_worker(const Task& task, std::array<Fd, 3> streams);
  void become_worker(const WorkerEnds& ends, int also_kept) const;
  [[noreturn]] void work(const std::string& policy, std::optional<uint64_t> label, bool ahead,
                         WorkerEnds ends) const;

  const RunRequest base_;
  const rlimit files_;  // the caller's limit, which commands get
  size_t size_;
  const std::string folder_;
  const pid_t owner_ = getpid();
  std::pair<Fd, Fd> returns_;    // workers send their next tickets here
  std::pair<Fd, Fd> sandboxes_;  // the lasting ones hold the second end
  std::deque<Spare> spares_;     // oldest first
  std::deque<Recent> recent_;
  uint64_t labels_ = 0;  // 0 is the base policy's
};

}  // namespace cordon
