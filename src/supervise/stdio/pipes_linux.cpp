#include <sys/signalfd.h>

#include <csignal>

#include "base/error.hpp"
#include "supervise/stdio/pipes.hpp"

namespace cordon {
namespace {

// This is four times the usual size. With it, 64 runs stay within a user's quota for pipes.
constexpr int kWide = 256 << 10;

// Returns a descriptor that is readable after each read from the pipe. No poll tells when a pipe
// has become empty, so this takes a signal, and one that is harmless wherever else it lands.
Fd watch_reads(int write_end) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGURG);
  check(sigprocmask(SIG_BLOCK, &set, nullptr), "block a signal");
  Fd reads(check(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for a signal"));
  const f_owner_ex owner{F_OWNER_TID, gettid()};
  check(fcntl(write_end, F_SETOWN_EX, &owner), "ask for a signal");
  check(fcntl(write_end, F_SETSIG, SIGURG), "ask for a signal");
  check(fcntl(write_end, F_SETFL, O_ASYNC | O_NONBLOCK), "set up stdin");
  return reads;
}

// tee always copies from the front, so the next loan waits until the last has been read. No other
// reader can be kept from the caller's pipe meanwhile, so what is taken is compared with the loan.
class PipeLoan : public Input {
 public:
  PipeLoan(int given, Pipe inner)
      : given_(given), inner_(std::move(inner)), reads_(watch_reads(inner_.write.get())) {}
  ~PipeLoan() override { PipeLoan::settle(); }

  pollfd interest() const override {
    if (!inner_.write || torn_) return {-1};
    return {loan_.empty() ? given_ : reads_.get(), POLLIN};
  }

  void advance() override {
    signalfd_siginfo signal;
    [[maybe_unused]] const ssize_t taken = read(reads_.get(), &signal, sizeof signal);
    settle();
    if (loan_.empty() && !torn_) lend();
  }

  void settle() override {
    const size_t unread = bytes_in_pipe(inner_.read.get());
    if (unread >= loan_.size() || torn_) return;
    const size_t used = loan_.size() - unread;
    const ssize_t taken =
        splice(given_, nullptr, transfer_.write.get(), nullptr, used, SPLICE_F_NONBLOCK);
    const std::string_view bytes = read_transfer(taken, taken_);
    torn_ = bytes.size() != used || (!loan_.starts_with(bytes) && !loan_has_changed());
    loan_.remove_prefix(used);
    if (++read_count_ != kReadsBeforeWidening) return;
    widen_pipe(given_);
    for (const Pipe* pipe : {&pages_, &transfer_, &inner_}) widen_pipe(pipe->write.get());
  }

  bool is_torn() const override { return torn_; }

 private:
  static ssize_t copy(const Pipe& from, const Pipe& to, size_t most) {
    return tee(from.read.get(), to.write.get(), most, SPLICE_F_NONBLOCK);
  }

  void lend() {
    if (!null_device_) {
      null_device_ = open_file("/dev/null", O_WRONLY);
      pages_ = make_pipe();
      transfer_ = make_pipe();
      check(fcntl(transfer_.read.get(), F_SETFL, O_NONBLOCK), "set up stdin");
    }
    splice(pages_.read.get(), nullptr, null_device_.get(), nullptr, kWide, SPLICE_F_NONBLOCK);
    if (tee(given_, pages_.write.get(), kWide, SPLICE_F_NONBLOCK) < 0 && errno == EAGAIN) return;
    offer_ = read_transfer(copy(pages_, transfer_, kWide), offered_);
    loan_ = offer_.substr(0, std::max<ssize_t>(copy(pages_, inner_, offer_.size()), 0));
    // The input has ended, or the command has filled its own stdin.
    if (loan_.empty()) inner_.write.reset();
  }

  // A writer that uses splice or vmsplice lends pages, which it may go on to change.
  bool loan_has_changed() {
    return read_transfer(copy(pages_, transfer_, offer_.size()), taken_) != offer_;
  }

  std::string_view read_transfer(ssize_t size, std::string& room) const {
    const size_t wanted = std::max<ssize_t>(size, 0);
    if (room.size() < wanted) room.resize(wanted);
    // A writer's O_DIRECT makes packets, which come one to a read.
    size_t done = 0;
    for (ssize_t got = 1; done < wanted && got > 0; done += std::max<ssize_t>(got, 0)) {
      got = read(transfer_.read.get(), &room[done], wanted - done);
    }
    return {room.data(), done};
  }

  static constexpr uint64_t kReadsBeforeWidening = 8;

  const int given_;
  Pipe inner_;
  Pipe transfer_;  // empty between calls; a read() of the caller's own pipe could wait
  Pipe pages_;     // holds the pages of offer_
  const Fd reads_;
  Fd null_device_;
  std::string offered_, taken_;
  std::string_view offer_;  // the front of the caller's pipe, when the loan was made
  std::string_view loan_;   // what is in both the caller's pipe and the command's
  uint64_t read_count_ = 0;
  bool torn_ = false;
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
