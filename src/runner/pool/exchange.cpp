#include "runner/pool/exchange.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "base/message.hpp"

namespace cordon {

constexpr int kChannel = 3;

Exchange::Exchange(Ticket ticket, Request request)
    : ticket_(std::move(ticket)), request_(std::move(request)) {
  if (request_.input.empty()) ticket_.streams[0].reset();
  // A worker that is gone shows as a channel without a result.
  send_words(ticket_.channel.get(), request_.command);
  events_ = Fd(check(epoll_create1(EPOLL_CLOEXEC), "watch a run"));
  watch(ticket_.channel.get(), EPOLLIN, kChannel);
  for (int stream = 0; stream < 3; ++stream) {
    if (!ticket_.streams[stream]) continue;
    check(fcntl(ticket_.streams[stream].get(), F_SETFL, O_NONBLOCK), "set up a pipe");
    watch(ticket_.streams[stream].get(), stream == 0 ? EPOLLOUT : EPOLLIN, stream);
  }
  if (ticket_.streams[0]) {
    feed();
  } else {
    ticket_.input_reader.reset();
  }
}

bool Exchange::advance() {
  if (ended_) return true;
  std::array<epoll_event, 4> ready{};
  const int count = epoll_wait(events_.get(), ready.data(), ready.size(), 0);
  for (int i = 0; i < count && !ended_; ++i) {
    const int source = ready[i].data.fd;
    if (source == kChannel) {
      finish();
    } else if (source == 0) {
      feed();
    } else {
      collect(source);
    }
  }
  return ended_;
}

void Exchange::cancel() const { shutdown(ticket_.channel.get(), SHUT_WR); }

void Exchange::watch(int fd, uint32_t events, int source) {
  epoll_event event{events, {.fd = source}};
  check(epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event), "watch a run");
}

// A copy of the descriptor in a forked child would keep it in the set.
void Exchange::close_stream(int stream) {
  if (!ticket_.streams[stream]) return;
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, ticket_.streams[stream].get(), nullptr);
  ticket_.streams[stream].reset();
}

void Exchange::feed() {
  const std::string& input = request_.input;
  const ssize_t sent = write(ticket_.streams[0].get(), &input[fed_], input.size() - fed_);
  if (sent > 0) fed_ += sent;
  if (fed_ == input.size()) close_stream(0);
}

size_t Exchange::collect(int stream) {
  std::array<char, 16384> buffer;  // the caller's thread may have a small stack
  const ssize_t got = read(ticket_.streams[stream].get(), buffer.data(), buffer.size());
  if (got == 0) close_stream(stream);
  if (got <= 0) return 0;
  Output& output = outputs_[stream - 1];
  const size_t size = got;
  const size_t kept =
      request_.stream ? size : std::min(size, request_.capture - output.bytes.size());
  output.bytes.append(buffer.data(), kept);
  output.dropped += size - kept;
  return size;
}

void Exchange::finish() {
  auto result = receive_result(ticket_.channel.get());
  // Only the supervisor knows which secrets to keep out of the command, so that is left out.
  result_ = result ? std::move(*result)
                   : result_of({.outcome = BackendFailed{"its supervisor was killed"}});
  for (const int stream : {1, 2}) {
    // Only what is there now: the command may have passed its end on, through a granted socket.
    int left = 0;
    if (ticket_.streams[stream]) ioctl(ticket_.streams[stream].get(), FIONREAD, &left);
    for (size_t got = 1; left > 0 && got > 0; left -= static_cast<int>(got)) got = collect(stream);
  }
  for (int stream = 0; stream < 3; ++stream) close_stream(stream);
  ticket_.input_reader.reset();
  shutdown(ticket_.channel.get(), SHUT_RD);  // keeps descriptor() readable
  ended_ = true;
}

}  // namespace cordon
