#include "network/proxy/flow.hpp"

#include <cerrno>

#include "network/proxy/sockets.hpp"

namespace cordon {
namespace {

// This is far below the 64 MiB of pipes after which the kernel shrinks all of a user's new ones.
constexpr size_t kMostPipes = 8;
constexpr size_t kPipeSize = size_t{512} << 10;

}  // namespace

std::optional<Pipe> FlowBuffers::borrow() {
  if (idle_.empty()) {
    auto made = lent_ < kMostPipes ? pipe_for_splicing(kPipeSize) : std::nullopt;
    if (!made) return {};
    idle_.push_back(std::move(*made));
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

size_t Flow::note_read(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && errno == EAGAIN) {
    from_.forget(EV_READ);
  } else {
    state_ = result == 0 ? State::kEnded : State::kReset;
  }
  return 0;
}

size_t Flow::note_written(ssize_t result) {
  has_moved_ = has_moved_ || result > 0;
  if (result >= 0) return result;
  if (errno == EAGAIN) {
    to_.forget(EV_WRITE);
  } else {
    state_ = State::kUnwritable;
  }
  return 0;
}

bool Flow::flush() {
  // If the sender has finished, the last bytes can share a packet with the end.
  const bool end_follows = from_.saw(EV_CLOSED);
  while (in_pipe_ > 0 && pipe_ && can_write()) {
    in_pipe_ -= note_written(splice_bytes(pipe_->read.get(), to_.fd(), in_pipe_, end_follows));
  }
  if (in_pipe_ > 0) return false;
  drop_pipe();
  while (!queued.empty() && can_write()) {
    queued.erase(0, note_written(send(to_.fd(), queued.data(), queued.size(), 0)));
  }
  if (queued.empty()) queued.shrink_to_fit();
  return queued.empty();
}

std::string_view Flow::read() {
  if (!can_read()) return {};
  auto& buffer = buffers_.scratch;
  return {buffer.data(), note_read(recv(from_.fd(), buffer.data(), buffer.size(), 0))};
}

size_t Flow::pass(uint64_t most) {
  if (!can_read() || !can_write()) return 0;
  pipe_ = buffers_.borrow();
  if (!pipe_) return copy(std::min<uint64_t>(most, buffers_.scratch.size()));
  const size_t moved = note_read(
      splice_bytes(from_.fd(), pipe_->write.get(), std::min<uint64_t>(most, kPipeSize), false));
  in_pipe_ = moved;
  flush();
  return moved;
}

// This is used when no pipe is available. What cannot be written stays in the sender's socket.
size_t Flow::copy(size_t most) {
  char* const buffer = buffers_.scratch.data();
  const size_t seen = note_read(recv(from_.fd(), buffer, most, MSG_PEEK));
  const size_t sent = seen == 0 ? 0 : note_written(send(to_.fd(), buffer, seen, 0));
  return sent == 0 ? 0 : note_read(recv(from_.fd(), buffer, sent, 0));
}

void Flow::drop_pipe() {
  if (pipe_) buffers_.give_back(std::move(*pipe_), in_pipe_ == 0);
  pipe_.reset();
}

}  // namespace cordon
