#pragma once

#include <sys/types.h>

#include "base/fd.hpp"
#include "plan/plan.hpp"
#include "policy/receipt.hpp"

namespace cordon {

// A sandbox that is built and whose command has not started.
struct BuiltSandbox {
  pid_t init;
  int pidfd;        // init's
  Fd& name_server;  // take it to answer look-ups yourself; none with --net host
};

// Something that works beside one run, such as the relay. A throw before the command starts
// refuses or fails the run.
class Companion {
 public:
  virtual ~Companion() = default;

  // May be called more than once, each time with a fresh plan.
  virtual void amend(Plan&) {}
  virtual void attach(const BuiltSandbox&) {}
  // While the run lasts, on_ready() is called whenever this is readable. It must not block.
  virtual int descriptor() const { return -1; }
  virtual void on_ready() {}
  // After the last process of the run has gone.
  virtual void finish(Receipt&) {}
};

}  // namespace cordon
