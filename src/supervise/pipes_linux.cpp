#include <sys/signalfd.h>

#include <csignal>

#include "base/error.hpp"
#include "supervise/pipes.hpp"

namespace cordon {
namespace {

// Four times the usual. A user's pipes share a quota, which 64 runs at once stay within.
constexpr int kWide = 256 << 10;

// Readable after each read from the pipe. No poll tells when a pipe has become empty.
Fd watch_reads(int write_end) {
  sigset_t signal;
  sigemptyset(&signal);
  sigaddset(&signal, SIGURG);  // harmless wherever else it lands
  check(sigprocmask(SIG_BLOCK, &signal, nullptr), "set up stdin");
  Fd reads(check(signalfd(-1, &signal, SFD_CLOEXEC | SFD_NONBLOCK), "set up stdin"));
  const f_owner_ex owner{F_OWNER_TID, gettid()};
  check(fcntl(write_end, F_SETOWN_EX, &owner), "set up stdin");
  check(fcntl(write_end, F_SETSIG, SIGURG), "set up stdin");
  check(fcntl(write_end, F_SETFL, O_ASYNC | O_NONBLOCK), "set up stdin");
  return reads;
}

// tee always copies from the front, so the next loan waits until the last has been read.
class PipeLoan : public Input {
 public:
  PipeLoan(int given, Pipe inner)
      : given_(given),
        inner_(std::move(inner)),
        reads_(watch_reads(inner_.write.get())),
        nowhere_(open_file("/dev/null", O_WRONLY)) {}
  PipeLoan(const PipeLoan&) = delete;
  PipeLoan& operator=(const PipeLoan&) = delete;
  ~PipeLoan() override { take_what_was_read(); }

  pollfd interest() const override {
    if (!inner_.write) return {-1};
    return {lent_ > 0 ? reads_.get() : given_, POLLIN};
  }

  void advance() override {
    signalfd_siginfo signal;
    [[maybe_unused]] const ssize_t taken = read(reads_.get(), &signal, sizeof signal);
    take_what_was_read();
    if (lent_ == 0) lend();
  }

 private:
  void take_what_was_read() {
    const size_t unread = bytes_in_pipe(inner_.read.get());
    if (unread >= lent_) return;
    splice(given_, nullptr, nowhere_.get(), nullptr, lent_ - unread, SPLICE_F_NONBLOCK);
    lent_ = unread;
    if (++takings_ == kTakingsOfBulk) {
      widen_pipe(given_);
      widen_pipe(inner_.write.get());
    }
  }

  void lend() {
    const ssize_t copied = tee(given_, inner_.write.get(), kWide, SPLICE_F_NONBLOCK);
    lent_ = std::max<ssize_t>(copied, 0);
    if (copied > 0) return;
    // With no room, the command has filled its own stdin.
    pollfd room{inner_.write.get(), POLLOUT};
    if (copied == 0 || errno != EAGAIN || poll(&room, 1, 0) == 0) inner_.write.reset();
  }

  static constexpr uint64_t kTakingsOfBulk = 8;

  const int given_;
  Pipe inner_;
  const Fd reads_, nowhere_;
  size_t lent_ = 0;  // in both pipes
  uint64_t takings_ = 0;
};

}  // namespace

bool pipes_can_be_reopened() { return true; }

std::unique_ptr<Input> lend_pipe(int given, Pipe inner) {
  return std::make_unique<PipeLoan>(given, std::move(inner));
}

ssize_t move_between_pipes(int from, int to) {
  return splice(from, nullptr, to, nullptr, kWide, SPLICE_F_NONBLOCK);
}

void widen_pipe(int fd) {
  if (const int size = fcntl(fd, F_GETPIPE_SZ); size > 0 && size < kWide) {
    fcntl(fd, F_SETPIPE_SZ, kWide);
  }
}

}  // namespace cordon
