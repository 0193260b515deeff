#pragma once

#include "host/resolve.hpp"
#include "runner/ceilings.hpp"
#include "runner/request.hpp"

// A run begins by finding out what its request means on this host. That changes nothing there.
namespace cordon {

// Any number of sandboxes can be created from this value, while the host stays the same.
struct Prepared {
  Policy policy;       // resolved
  std::string notice;  // why there is no workspace, if the user did not ask for that
  HostFacts facts;
  std::optional<uint64_t> began_ms, deadline_ms;  // of --timeout, which covers the set-up too
};

// Splits prepare() in two, for a caller with work to do in between. Both halves may refuse.
class Preparation {
 public:
  // A question about a run is answered however short the run's timeout is.
  enum Purpose { kRun, kQuestion };
  // Resolves the policy. Of the facts, only the caller and the workspace are then known.
  // The set-up gets at least `least_time_ms`, even if the timeout is shorter.
  explicit Preparation(const RunRequest& request, Purpose purpose = kRun,
                       uint64_t least_time_ms = 0);

  Prepared& so_far() { return prepared_; }
  bool has_ceilings() const { return !ceilings_.empty(); }
  // Gathers the facts, and last of all enforces the ceilings.
  Prepared finish() &&;

 private:
  const RunRequest& request_;
  const Ceilings ceilings_;
  Resolver resolver_;
  Prepared prepared_;
};

inline Prepared prepare(const RunRequest& request) { return Preparation(request).finish(); }

}  // namespace cordon
