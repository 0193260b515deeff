#pragma once

#include <sys/types.h>

#include <array>

#include "base/fd.hpp"
#include "plan/plan.hpp"
#include "policy/receipt.hpp"

namespace cordon {

// A sandbox that is built and whose command has not started.
struct BuiltSandbox {
  pid_t init;
  int pidfd;                   // init's
  Fd& name_server;             // take it to answer look-ups yourself; none with --net host
  int root = -1, mounts = -1;  // its root folder and mount namespace; native only
};

// A system call that Plan::watch names. Its thread waits until every extension has seen it.
struct WatchedCall {
  pid_t thread;  // as the host numbers it
  uint32_t architecture;
  int number;
  std::array<uint64_t, 6> arguments;
  int refusal;  // the errno that the filter answers, or 0
  int listener;
  uint64_t id;

  bool is(const char* name) const;
  // Ask after using `thread`, whose number may have gone to another.
  bool is_waiting() const;
  // The path that an argument points to. Other threads can change it before the kernel reads it.
  std::optional<std::string> path_at(size_t argument) const;
};

// Something that works beside one run, such as the relay. A throw before the command starts
// refuses or fails the run.
class Extension {
 public:
  virtual ~Extension() = default;

  // This may be called more than once, each time with a fresh plan.
  virtual void amend(Plan&) {}
  // This is for work that need not wait until the sandbox is built. A backend may skip it.
  virtual void on_launch() {}
  virtual void attach(const BuiltSandbox&) {}
  // Whether the command has to wait for attach().
  virtual bool holds_the_start() const { return true; }
  // This comes after attach(), when the sandbox has been given its command.
  virtual void on_start() {}
  // While the run lasts, on_ready() is called whenever this is readable. It must not block.
  virtual int descriptor() const { return -1; }
  virtual void on_ready() {}
  // This gets each call that any extension's amend() added to Plan::watch.
  virtual void on_call(const WatchedCall&) {}
  // This comes after each command of a lasting sandbox, with only its words and its outcome.
  virtual void on_command_ended(Receipt&) {}
  // A lasting sandbox is idle while it has no process but init.
  virtual void on_idle(bool /*is_idle*/) {}
  // This comes as soon as the command and all that it started have gone, for work that can overlap.
  virtual void on_emptied() {}
  // This comes after the last process of the run has gone.
  virtual void finish(Receipt&) {}
};

}  // namespace cordon
