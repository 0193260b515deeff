#pragma once

#include <ctime>

#include "runner/features.hpp"
#include "runner/prepare.hpp"
#include "runner/receipt_file.hpp"
#include "runner/rustc_wrapper.hpp"
#include "supervise/guard/guard_process.hpp"

namespace cordon {

// The constructor creates a sandbox on any backend, start() gives it a command, and wait() returns
// the receipt. If one of them fails, the later ones do nothing and the receipt says why. The
// process must have one thread. The signals that a supervisor answers stay blocked afterwards.
class Sandbox {
 public:
  // `backend` is one that was started early for this request, or null.
  Sandbox(RunRequest request, Prepared prepared, std::unique_ptr<Backend> backend = {});
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  // Waits until a sandbox that is built ahead is complete. If this returns false, discard it.
  bool is_ready_for(const Strings& command);
  Sandbox& start(const Strings& command);
  Receipt wait();

  // These are for the extension that serves a lasting sandbox, while that runs.
  const Prepared& prepared() const { return prepared_; }
  const RunOptions& options() const { return request_.options; }
  SandboxInside inside() const;
  // Prints the hints for one command. `reply` is for GuardProcess::check_now().
  void after_command(Receipt receipt, int reply) const;

 private:
  enum class State {
    kWorking,
    kRefused,  // nothing has run
    kBroken,   // the command may have run
  };

  void create();
  void unless_failed(const std::function<void()>& work);
  void clean_up_after_command();
  void name_what_was_missing(const Receipt& receipt) const;
  void end_guard();

  RunRequest request_;
  Prepared prepared_;
  Receipt receipt_;
  State state_ = State::kWorking;
  bool is_started_ = false;
  std::optional<ReceiptFile> receipt_file_;
  std::optional<WrapperDecision> rustc_wrapper_;
  time_t started_at_ = std::time(nullptr);
  Process idle_init_;
  // Each of these may use the ones above it.
  Features features_;
  std::optional<GitSanitizer> sanitizer_;
  std::unique_ptr<GuardProcess> guard_;
  std::unique_ptr<BackendSandbox> backend_sandbox_;
};

// The receipt of a request that never got a sandbox. It also writes the request's receipt file.
Receipt refuse_run(const RunRequest& request, Outcome outcome);

}  // namespace cordon
