#pragma once

#include "runner/pool/exchange.hpp"

namespace cordon {

// One descriptor that is readable whenever any of a run's is ready, for the caller's event loop.
class Readiness {
 public:
  void watch(const Interests& interests);
  // Call it before closing `fd`: a copy in a forked child would keep it in the set.
  void forget(int fd) const;
  // For a run that has ended without a word from its supervisor.
  void stay_ready();

  // -1 if the process had no descriptor left.
  int descriptor() const { return (set_ ? set_ : ended_).get(); }

 private:
  bool add(int fd, uint32_t events) const;

  Fd set_, ended_;
};

}  // namespace cordon
