#include "runner/pool/exchange.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "base/message.hpp"

namespace cordon {
namespace {

constexpr int kChannel = 3;

// Only the supervisor knows which secrets to keep out of the command, so a failure leaves that out.
Result take_result(int channel) try {
  auto result = receive_result(channel);
  return result ? std::move(*result)
                : result_of({.outcome = BackendFailed{"its supervisor was killed"}});
} catch (const SystemError& error) {
  return result_of({.outcome = outcome_of(error)});
}

}  // namespace

Interests interests_of(const Ticket& ticket) {
  return {{{ticket.streams[0].get(), POLLOUT},
           {ticket.streams[1].get(), POLLIN},
           {ticket.streams[2].get(), POLLIN},
           {ticket.channel.get(), POLLIN}}};
}

Exchange::Exchange(Ticket ticket, Request request, std::function<void(int fd)> before_closing)
    : ticket_(std::move(ticket)),
      request_(std::move(request)),
      before_closing_(std::move(before_closing)) {
  if (request_.input.empty()) close_stream(0);
  for (const Fd& stream : ticket_.streams) {
    if (stream) check(fcntl(stream.get(), F_SETFL, O_NONBLOCK), "set up a pipe");
  }
  if (ticket_.streams[0]) feed();
  if (!ticket_.streams[0]) ticket_.input_reader.reset();
  // This comes last, so that nothing runs if this throws. A worker that is gone shows as a missing
  // result.
  send_words(ticket_.channel.get(), request_.command);
}

bool Exchange::advance(const Interests& ready) {
  if (result_) return true;
  if (ready[0].revents != 0) feed();
  for (const int stream : {1, 2}) {
    if (ready[stream].revents != 0) collect(stream);
  }
  if (ready[kChannel].revents != 0) finish();
  return result_.has_value();
}

void Exchange::cancel() const { shutdown(ticket_.channel.get(), SHUT_WR); }

void Exchange::close_stream(int stream) {
  if (ticket_.streams[stream] && before_closing_) before_closing_(ticket_.streams[stream].get());
  ticket_.streams[stream].reset();
}

void Exchange::feed() {
  const std::string& input = request_.input;
  const ssize_t sent = write(ticket_.streams[0].get(), &input[fed_], input.size() - fed_);
  if (sent > 0) fed_ += sent;
  if (fed_ == input.size()) close_stream(0);
}

size_t Exchange::collect(int stream) {
  if (!buffer_) buffer_ = std::make_unique_for_overwrite<Buffer>();
  const ssize_t got = read(ticket_.streams[stream].get(), buffer_->data(), buffer_->size());
  if (got == 0) close_stream(stream);
  if (got <= 0) return 0;
  Output& output = outputs_[stream - 1];
  const size_t size = got;
  const size_t kept =
      request_.stream ? size : std::min<uint64_t>(size, request_.capture - output.bytes.size());
  output.bytes.append(buffer_->data(), kept);
  output.dropped += size - kept;
  return size;
}

void Exchange::finish() {
  for (const int stream : {1, 2}) {
    // Take only what is there now: the command may have passed its end on, through a granted
    // socket.
    int left = 0;
    if (ticket_.streams[stream]) ioctl(ticket_.streams[stream].get(), FIONREAD, &left);
    for (size_t got = 1; left > 0 && got > 0; left -= static_cast<int>(got)) got = collect(stream);
  }
  for (int stream = 0; stream < 3; ++stream) close_stream(stream);
  ticket_.input_reader.reset();
  buffer_.reset();
  result_ = take_result(ticket_.channel.get());  // last, since a large one needs a descriptor
  shutdown(ticket_.channel.get(), SHUT_RD);
}

}  // namespace cordon
