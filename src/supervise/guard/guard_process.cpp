#include "supervise/guard/guard_process.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "supervise/guard/guard_loop.hpp"

namespace cordon {
namespace {

class ForkedGuard : public GuardProcess {
 public:
  ForkedGuard(const Policy& policy, const HostFacts& facts, GitSanitizer& sanitizer,
              bool is_built_ahead, bool is_lasting)
      : is_native_(policy.backend == BackendKind::kNative),
        is_built_ahead_(is_built_ahead),
        is_lasting_(is_lasting),
        facts_(facts),
        sanitizer_(sanitizer) {}
  ~ForkedGuard() override { reap(); }

  // It has to be the last extension, to see all rules.
  void amend(Plan& plan) override {
    if (is_native_)
      plan_ = {
          .root = plan.root, .outside = plan.outside, .filter = plan.filter, .rules = plan.rules};
    // The process knows only an earlier plan, whose command never ran.
    process_.kill();
    reap();
    is_prepared_ = false;
  }

  void on_launch() override {
    if (std::exchange(is_prepared_, true)) return;
    const GuardList guards(plan_, facts_);
    const auto shows = [&](const HostPath& path) { return !guards.places_of(path.real).empty(); };
    if (guards.guards().empty() && guards.git_views().empty() && !sanitizer_.has_work() &&
        std::ranges::none_of(facts_.absent_masks, shows)) {
      return;
    }
    auto [ours, theirs] = make_channel();
    process_ = Process::fork("start the guard process", [&, channel = theirs.get()] {
      run_guard_process({facts_, plan_, guards, sanitizer_, channel, is_built_ahead_, is_lasting_});
    });
    channel_ = std::move(ours);
  }

  bool holds_the_start() const override { return false; }

  void attach(const BuiltSandbox& sandbox) override {
    on_launch();
    if (!channel_) return;
    for (const int descriptor : {sandbox.pidfd, sandbox.root, sandbox.mounts}) {
      if (descriptor >= 0)
        sandbox_.emplace_back(check(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "copy a descriptor"));
    }
  }

  void on_start() override {
    if (!channel_) return;
    std::vector<int> numbers;
    for (const Fd& descriptor : sandbox_) numbers.push_back(descriptor.get());
    if (!send_message(channel_.get(), "begin", numbers))
      throw std::runtime_error("the guard process has died");
    sandbox_.clear();
    has_begun_ = true;
  }

  int descriptor() const override { return result_.empty() ? channel_.get() : -1; }
  void on_ready() override {
    if (!take_message()) throw std::runtime_error("the guard process was killed");
  }

  void on_idle(bool is_idle) override {
    if (channel_) send_message(channel_.get(), is_idle ? kSandboxIdle : kSandboxBusy);
  }

  void check_now(int reply) override {
    if (channel_ && sanitizer_.has_work())
      send_message(channel_.get(), kCheckNow, std::array{reply});
  }

  void on_emptied() override {
    if (!is_native_ || !has_begun_) return;
    send_message(channel_.get(), "end");
    has_ended_ = true;
  }

  bool end(Receipt& receipt) override {
    if (!channel_) return true;
    if (!has_begun_) send_message(channel_.get(), "no sandbox");
    const bool has_failed = std::holds_alternative<BackendFailed>(receipt.outcome);
    if (!has_ended_) send_message(channel_.get(), has_failed ? kRunFailed : "end");
    // It may wait for the same hung file system as the command does, and then finishes alone.
    if (has_stuck_child() && !readable_within(channel_.get(), kKillPatienceMs)) {
      process_.detach();
      return true;
    }
    while (result_.empty()) {
      if (!take_message()) return false;
    }
    if (!result_[0].empty()) receipt.outcome = BackendFailed{result_[0]};
    for (size_t at = 2; at + 2 < result_.size(); at += 3) {
      receipt.guard_events.push_back(
          {result_[at], result_[at + 1], parse_unsigned(result_[at + 2]).value_or(0)});
    }
    return true;
  }

 private:
  // Returns false if the process has died.
  bool take_message() {
    auto words = receive_words(channel_.get());
    if (words && words->size() == 1) say(words->front());
    if (words && words->size() > 1) result_ = std::move(*words);
    return words || !result_.empty();
  }

  void reap() {
    channel_.reset();
    sandbox_.clear();
    process_.reap();
  }

  const bool is_native_, is_built_ahead_, is_lasting_;
  const HostFacts& facts_;
  GitSanitizer& sanitizer_;
  Plan plan_;
  Process process_;
  Fd channel_;
  std::vector<Fd> sandbox_;
  Strings result_;
  bool is_prepared_ = false, has_begun_ = false, has_ended_ = false;
};

}  // namespace

std::unique_ptr<GuardProcess> make_guard_process(const Policy& policy, const HostFacts& facts,
                                                 GitSanitizer& sanitizer, bool is_built_ahead,
                                                 bool is_lasting) {
  if (policy.backend == BackendKind::kSandboxExec) return nullptr;
  return std::make_unique<ForkedGuard>(policy, facts, sanitizer, is_built_ahead, is_lasting);
}

}  // namespace cordon
