#include "supervise/stdio/pump.hpp"

#include <fcntl.h>
#include <sys/time.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <utility>

#include "base/units.hpp"
#include "supervise/stdio/pipes.hpp"

namespace cordon {
namespace {

constexpr size_t kMostAtOnce = size_t{256} << 10;
constexpr size_t kBulk = size_t{32} << 10;
constexpr int kBriefMs = 50;

// The caller's descriptors are shared with other processes, so they cannot be made non-blocking.
// A timer interrupts a call that waits.
template <typename Call>
ssize_t briefly(Call call) {
  static const bool installed = [] {
    struct sigaction interrupt {};
    interrupt.sa_handler = [](int) {};
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    return sigaction(SIGALRM, &interrupt, nullptr) == 0 &&
           sigprocmask(SIG_UNBLOCK, &alarm, nullptr) == 0;
  }();
  constexpr itimerval kOn{{0, kBriefMs * 1000}, {0, kBriefMs * 1000}};
  constexpr itimerval kOff{};
  if (installed) setitimer(ITIMER_REAL, &kOn, nullptr);
  const ssize_t result = call();
  const int error = errno;
  setitimer(ITIMER_REAL, &kOff, nullptr);
  errno = error;
  return result;
}

// Other writers may share a pipe, and only a write of up to PIPE_BUF bytes arrives in one piece.
// So each write ends where a line does, or else a record of `find -print0`.
ssize_t write_whole_lines(int fd, std::string_view bytes) {
  const uint64_t deadline = monotonic_ms() + kBriefMs;
  size_t done = 0;
  while (done < bytes.size() && (done == 0 || monotonic_ms() < deadline)) {
    std::string_view piece = bytes.substr(done);
    if (piece.size() > PIPE_BUF) {
      size_t last = piece.rfind('\n', PIPE_BUF - 1);
      if (last == kNotFound) last = piece.rfind('\0', PIPE_BUF - 1);
      if (last == kNotFound) last = piece.find('\n');
      if (last != kNotFound) piece = piece.substr(0, last + 1);
    }
    const ssize_t sent = write(fd, piece.data(), piece.size());
    if (sent < 0 && done == 0) return sent;
    if (sent <= 0) break;
    done += sent;
  }
  return static_cast<ssize_t>(done);
}

}  // namespace

ssize_t write_briefly(int fd, std::string_view bytes) {
  return briefly([&] { return write(fd, bytes.data(), bytes.size()); });
}

Pump::Pump(int from, int to, Fd owned, Transform transform)
    : from_(from), to_(to), owned_(std::move(owned)), transform_(std::move(transform)) {
  const mode_t kind = to < 0 ? 0 : status_of(to).st_mode;
  to_pipe_ = S_ISFIFO(kind);
  to_may_wait_ = !S_ISREG(kind) && to != owned_.get();
  moves_ = to_pipe_ && !transform_ && pipes_can_be_reopened() && S_ISFIFO(status_of(from).st_mode);
}

pollfd Pump::interest() const {
  return awaits_room() ? pollfd{to_, POLLOUT} : pollfd{from_, POLLIN};
}

void Pump::advance() {
  if (pending_.empty() && from_ >= 0) moves_ ? move_some() : read_some(kMostAtOnce);
  if (!pending_.empty()) write_some();
  if (pending_.empty() && from_ < 0) owned_.reset();
}

Fd Pump::stop_after_what_is_there() {
  if (finishing_ || from_ < 0) return {};
  // A terminal does not count what is still on its way to the reader.
  constexpr size_t kTerminalBuffers = size_t{128} << 10;
  readable_ = isatty(from_) != 0 ? kTerminalBuffers : bytes_in_pipe(from_);
  moves_ = is_full_ = false;
  return Fd(fcntl(from_, F_DUPFD_CLOEXEC, 3));
}

void Pump::abandon() {
  fail(EPIPE);
  owned_.reset();
}

// Other writers may share the pipe, so a short write has to arrive in one piece.
void Pump::move_some() {
  is_full_ = false;
  const size_t held = bytes_in_pipe(from_);
  // A move takes a whole page of the pipe, however little is in it.
  if (held <= PIPE_BUF) return read_some(held > 0 ? held : PIPE_BUF);
  if (!std::exchange(is_wide_, true)) {
    widen_pipe(from_);
    widen_pipe(to_);
  }
  if (move_between_pipes(from_, to_) >= 0 || errno == EINTR) return;
  is_full_ = errno == EAGAIN;
  if (!is_full_) fail(errno);
}

void Pump::read_some(size_t most) {
  static std::array<char, kMostAtOnce> buffer;
  const auto take = [&] { return read(from_, buffer.data(), std::min(most, readable_)); };
  const ssize_t got = from_ == owned_.get() ? take() : briefly(take);
  if (got < 0 && (errno == EINTR || (errno == EAGAIN && !finishing_))) return;
  const std::string_view bytes(buffer.data(), got > 0 ? got : 0);
  if (bytes.size() >= kBulk && !std::exchange(is_wide_, true)) widen_pipe(owned_.get());
  if (readable_ != SIZE_MAX) readable_ -= bytes.size();
  if (bytes.empty()) from_ = -1;
  if (transform_) {
    pending_ = transform_(bytes);
  } else {
    pending_ = bytes;
  }
  if (to_ < 0) pending_.clear();
}

void Pump::write_some() {
  const std::string_view left = std::string_view(pending_).substr(written_);
  const ssize_t sent = to_may_wait_ ? briefly([&] { return write_whole_lines(to_, left); })
                                    : write(to_, left.data(), left.size());
  if (sent < 0) {
    if (errno != EINTR && errno != EAGAIN) fail(errno);
  } else if ((written_ += sent) == pending_.size()) {
    pending_.clear();
    written_ = 0;
  }
}

// Closing our end then hands the failure on: the command gets SIGPIPE.
void Pump::fail(int error) {
  write_error_ = error;
  from_ = -1;
  pending_.clear();
  written_ = 0;
  is_full_ = false;
}

}  // namespace cordon
