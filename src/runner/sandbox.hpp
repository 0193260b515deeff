#pragma once

#include <ctime>

#include "runner/features.hpp"
#include "runner/prepare.hpp"
#include "runner/receipt_file.hpp"
#include "runner/rustc_wrapper.hpp"
#include "supervise/guard/guard_process.hpp"

namespace cordon {

// One sandbox, on any backend: create it, start a command in it, and wait for the receipt. No step
// throws. One that fails makes the later ones do nothing, and the receipt says why. The process
// must have one thread, and is left with the signals that a supervisor answers blocked.
class Sandbox {
 public:
  // `backend` is one that was started early for this request, or null.
  Sandbox(RunRequest request, Prepared prepared, std::unique_ptr<Backend> backend = {});
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  // For one that is built ahead: waits until it is. If this is false, discard the sandbox.
  bool is_ready_for(const Strings& command);
  Sandbox& start(const Strings& command);
  Receipt wait();

 private:
  enum class State {
    kWorking,
    kRefused,  // nothing has run
    kBroken,   // the command may have run
  };

  void create();
  void attempt(const std::function<void()>& step);
  void end_guard();
  void finish();

  RunRequest request_;
  Prepared prepared_;
  Receipt receipt_;
  State state_ = State::kWorking;
  std::optional<ReceiptFile> receipt_file_;
  std::optional<WrapperDecision> rustc_wrapper_;
  time_t started_at_ = std::time(nullptr);
  Process idle_init_;
  // Each of these may use the ones above it.
  Features features_;
  std::optional<GitSanitizer> sanitizer_;
  std::unique_ptr<GuardProcess> guard_;
  std::unique_ptr<BackendSandbox> in_backend_;
};

// The receipt of a request that never got a sandbox. It also writes the request's receipt file.
Receipt refuse_run(const RunRequest& request, Outcome outcome);

}  // namespace cordon
