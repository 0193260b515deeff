#include "network/flow.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace cordon {
namespace {

// Small beside the 64 MiB of pipes after which the kernel shrinks all of a user's new ones.
constexpr size_t kMostPipes = 8;
constexpr size_t kPipeSize = size_t{512} << 10;

}  // namespace

std::optional<Pipe> FlowBuffers::borrow() {
  if (idle_.empty()) {
    std::array<int, 2> ends{};
    if (lent_ >= kMostPipes || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) < 0) return {};
    fcntl(ends[0], F_SETPIPE_SZ, kPipeSize);  // a smaller one is only slower
    idle_.push_back({Fd(ends[0]), Fd(ends[1])});
  }
  Pipe pipe = std::move(idle_.back());
  idle_.pop_back();
  ++lent_;
  return pipe;
}

void FlowBuffers::give_back(Pipe pipe, bool is_empty) {
  --lent_;
  if (is_empty) idle_.push_back(std::move(pipe));
}

bool Flow::can_read() const {
  return state_ == State::kOpen && from_.saw(EPOLLIN | EPOLLERR | EPOLLHUP);
}

bool Flow::can_write() const {
  return state_ != State::kUnwritable && to_.saw(EPOLLOUT | EPOLLERR | EPOLLHUP);
}

size_t Flow::note_read(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && errno == EAGAIN) {
    from_.forget(EPOLLIN);
  } else {
    state_ = result == 0 ? State::kEnded : State::kReset;
  }
  return 0;
}

size_t Flow::note_written(ssize_t result) {
  if (result >= 0) return result;
  if (errno == EAGAIN) {
    to_.forget(EPOLLOUT);
  } else {
    state_ = State::kUnwritable;
  }
  return 0;
}

bool Flow::flush() {
  // If the sender has finished, the last bytes can share a packet with the end.
  const unsigned flags =
      SPLICE_F_NONBLOCK | (from_.saw(EPOLLRDHUP) && !from_.saw(EPOLLERR) ? SPLICE_F_MORE : 0);
  while (in_pipe_ > 0 && pipe_ && can_write()) {
    in_pipe_ -=
        note_written(splice(pipe_->read.get(), nullptr, to_.fd(), nullptr, in_pipe_, flags));
  }
  if (in_pipe_ > 0) return false;
  drop_pipe();
  while (!queued.empty() && can_write()) {
    queued.erase(0, note_written(send(to_.fd(), queued.data(), queued.size(), MSG_NOSIGNAL)));
  }
  if (queued.empty()) queued.shrink_to_fit();
  return queued.empty();
}

std::string_view Flow::read() {
  if (!can_read()) return {};
  auto& buffer = buffers_.scratch;
  const size_t got = note_read(recv(from_.fd(), buffer.data(), buffer.size(), 0));
  // A short read emptied the socket, which saves asking again. Its end would not be reported twice.
  if (got < buffer.size() && !from_.saw(EPOLLRDHUP)) from_.forget(EPOLLIN);
  return {buffer.data(), got};
}

size_t Flow::pass(uint64_t most) {
  if (!can_read() || !can_write()) return 0;
  pipe_ = buffers_.borrow();
  if (!pipe_) return copy(std::min<uint64_t>(most, buffers_.scratch.size()));
  const size_t moved = note_read(splice(from_.fd(), nullptr, pipe_->write.get(), nullptr,
                                        std::min<uint64_t>(most, kPipeSize), SPLICE_F_NONBLOCK));
  in_pipe_ = moved;
  flush();
  return moved;
}

// While stalled flows hold every pipe. What cannot be written stays in the sender's socket.
size_t Flow::copy(size_t most) {
  char* const buffer = buffers_.scratch.data();
  const size_t seen = note_read(recv(from_.fd(), buffer, most, MSG_PEEK));
  const size_t sent = seen == 0 ? 0 : note_written(send(to_.fd(), buffer, seen, MSG_NOSIGNAL));
  return sent == 0 ? 0 : note_read(recv(from_.fd(), buffer, sent, MSG_TRUNC));
}

void Flow::drop_pipe() {
  if (pipe_) buffers_.give_back(std::move(*pipe_), in_pipe_ == 0);
  pipe_.reset();
}

}  // namespace cordon
