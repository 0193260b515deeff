#include "base/error.hpp"
#include "supervise/file_events.hpp"
#include "supervise/pipes.hpp"

namespace cordon {
namespace {

// Four times the usual. A user's pipes share a quota, which 64 runs at once stay within.
constexpr int kWide = 256 << 10;

// Readable after each read from the pipe. No poll tells when a pipe has become empty.
Fd watch_reads(int write_end) {
  Fd reads = catch_events(SIGURG);  // harmless wherever else it lands
  raise_events(write_end, SIGURG);
  check(fcntl(write_end, F_SETFL, O_ASYNC | O_NONBLOCK), "set up stdin");
  return reads;
}

// tee always copies from the front, so the next loan waits until the last has been read. No other
// reader can be kept from the caller's pipe meanwhile, so what is taken is compared with the loan.
class PipeLoan : public Input {
 public:
  PipeLoan(int given, Pipe inner)
      : given_(given), inner_(std::move(inner)), reads_(watch_reads(inner_.write.get())) {}
  PipeLoan(const PipeLoan&) = delete;
  PipeLoan& operator=(const PipeLoan&) = delete;
  ~PipeLoan() override { PipeLoan::settle(); }

  pollfd interest() const override {
    if (!inner_.write || torn_) return {-1};
    return {loan_.empty() ? given_ : reads_.get(), POLLIN};
  }

  void advance() override {
    take_event(reads_.get());
    settle();
    if (loan_.empty() && !torn_) lend();
  }

  void settle() override {
    const size_t unread = bytes_in_pipe(inner_.read.get());
    if (unread >= loan_.size() || torn_) return;
    const size_t used = loan_.size() - unread;
    const ssize_t taken =
        splice(given_, nullptr, spout_.write.get(), nullptr, used, SPLICE_F_NONBLOCK);
    torn_ = draw(taken, taken_) != loan_.substr(0, used);
    loan_.remove_prefix(used);
    if (++takings_ != kTakingsOfBulk) return;
    for (const int pipe : {given_, spout_.write.get(), inner_.write.get()}) widen_pipe(pipe);
  }

  bool is_torn() const override { return torn_; }

 private:
  void lend() {
    if (!spout_.write) {
      spout_ = make_pipe();
      check(fcntl(spout_.read.get(), F_SETFL, O_NONBLOCK), "set up stdin");
    }
    const ssize_t offered = tee(given_, spout_.write.get(), kWide, SPLICE_F_NONBLOCK);
    if (offered < 0 && errno == EAGAIN) return;
    const ssize_t lent = tee(spout_.read.get(), inner_.write.get(), kWide, SPLICE_F_NONBLOCK);
    loan_ = draw(offered, offered_).substr(0, std::max<ssize_t>(lent, 0));
    // The input has ended, or the command has filled its own stdin.
    if (loan_.empty()) inner_.write.reset();
  }

  std::string_view draw(ssize_t size, std::string& room) const {
    const size_t wanted = std::max<ssize_t>(size, 0);
    if (room.size() < wanted) room.resize(wanted);
    // A writer's O_DIRECT makes packets, which come one to a read.
    size_t drawn = 0;
    for (ssize_t got = 1; drawn < wanted && got > 0; drawn += std::max<ssize_t>(got, 0)) {
      got = read(spout_.read.get(), &room[drawn], wanted - drawn);
    }
    return {room.data(), drawn};
  }

  static constexpr uint64_t kTakingsOfBulk = 8;

  const int given_;
  Pipe inner_;
  Pipe spout_;  // empty between calls; a read() of the caller's own pipe could wait
  const Fd reads_;
  std::string offered_, taken_;
  std::string_view loan_;  // what is in both the caller's pipe and the command's
  uint64_t takings_ = 0;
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
