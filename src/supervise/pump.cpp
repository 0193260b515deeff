#include "supervise/pump.hpp"

#include <sys/time.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

namespace cordon {
namespace {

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
  constexpr itimerval kOn{{0, 50'000}, {0, 50'000}};
  constexpr itimerval kOff{};
  if (installed) setitimer(ITIMER_REAL, &kOn, nullptr);
  const ssize_t result = call();
  const int error = errno;
  setitimer(ITIMER_REAL, &kOff, nullptr);
  errno = error;
  return result;
}

}  // namespace

Pump::Pump(int from, int to, Fd owned, Transform transform)
    : from_(from), to_(to), owned_(std::move(owned)), transform_(std::move(transform)) {}

pollfd Pump::interest() const {
  return pending_.empty() ? pollfd{from_, POLLIN} : pollfd{to_, POLLOUT};
}

void Pump::advance() {
  if (pending_.empty() && from_ >= 0) read_some();
  if (!pending_.empty()) write_some();
  if (pending_.empty() && from_ < 0) owned_.reset();
}

void Pump::read_some() {
  static std::array<char, size_t{128} << 10> buffer;
  const auto take = [&] { return read(from_, buffer.data(), buffer.size()); };
  const ssize_t got = from_ == owned_.get() ? take() : briefly(take);
  if (got < 0 && (errno == EINTR || (errno == EAGAIN && !finishing_))) return;
  const std::string_view bytes(buffer.data(), got > 0 ? got : 0);
  if (bytes.empty()) from_ = -1;
  if (transform_) {
    pending_ = transform_(bytes);
  } else {
    pending_ = bytes;
  }
  if (to_ < 0) pending_.clear();
}

void Pump::write_some() {
  const ssize_t sent = briefly([&] { return write(to_, pending_.data() + written_, unwritten()); });
  if (sent < 0 && (errno == EINTR || errno == EAGAIN)) return;
  if (sent < 0) {
    // Closing our end hands the failure on: the command gets SIGPIPE.
    write_error_ = errno;
    from_ = -1;
  }
  if (sent < 0 || (written_ += sent) == pending_.size()) {
    pending_.clear();
    written_ = 0;
  }
}

}  // namespace cordon
