#include "base/error.hpp"
#include "base/file.hpp"
#include "supervise/file_events.hpp"
#include "supervise/stdio/pipes.hpp"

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
    const std::string_view bytes = draw(taken, taken_);
    torn_ = bytes.size() != used || (!loan_.starts_with(bytes) && !loan_has_changed());
    loan_.remove_prefix(used);
    if (++takings_ != kTakingsOfBulk) return;
    widen_pipe(given_);
    for (const Pipe* pipe : {&witness_, &spout_, &inner_}) widen_pipe(pipe->write.get());
  }

  bool is_torn() const override { return torn_; }

 private:
  static ssize_t copy(const Pipe& from, const Pipe& to, size_t most) {
    return tee(from.read.get(), to.write.get(), most, SPLICE_F_NONBLOCK);
  }

  void lend() {
    if (!nowhere_) {
      nowhere_ = open_file("/dev/null", O_WRONLY);
      witness_ = make_pipe();
      spout_ = make_pipe();
      check(fcntl(spout_.read.get(), F_SETFL, O_NONBLOCK), "set up stdin");
    }
    splice(witness_.read.get(), nullptr, nowhere_.get(), nullptr, kWide, SPLICE_F_NONBLOCK);
    if (tee(given_, witness_.write.get(), kWide, SPLICE_F_NONBLOCK) < 0 && errno == EAGAIN) return;
    offer_ = draw(copy(witness_, spout_, kWide), offered_);
    loan_ = offer_.substr(0, std::max<ssize_t>(copy(witness_, inner_, offer_.size()), 0));
    // The input has ended, or the command has filled its own stdin.
    if (loan_.empty()) inner_.write.reset();
  }

  // A writer that uses splice or vmsplice lends pages, which it may go on to change.
  bool loan_has_changed() { return draw(copy(witness_, spout_, offer_.size()), taken_) != offer_; }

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
  Pipe spout_;    // empty between calls; a read() of the caller's own pipe could wait
  Pipe witness_;  // holds the pages of offer_
  const Fd reads_;
  Fd nowhere_;
  std::string offered_, taken_;
  std::string_view offer_;  // the front of the caller's pipe, when the loan was made
  std::string_view loan_;   // what is in both the caller's pipe and the command's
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
