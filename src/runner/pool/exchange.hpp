#pragma once

#include <poll.h>

#include <array>
#include <functional>
#include <memory>

#include "runner/pool/request.hpp"
#include "runner/pool/ticket.hpp"

namespace cordon {

// What a ticket's holder waits for: the three streams, then the channel. A closed one is -1.
using Interests = std::array<pollfd, 4>;
Interests interests_of(const Ticket& ticket);

// The holder's side of one run: it sends the command, serves the streams that the ticket still
// has, and takes the result. It never blocks, and raises no signal.
class Exchange {
 public:
  // `before_closing` is told of each stream that is about to be closed.
  Exchange(Ticket ticket, Request request, std::function<void(int fd)> before_closing = {});

  Interests interests() const { return interests_of(ticket_); }
  // Does a bounded amount of work on what poll() found. Returns true once the run has ended, and
  // from then on the channel stays readable.
  bool advance(const Interests& ready);
  // It is safe to call this while another thread is in advance().
  void cancel() const;

  const Request& request() const { return request_; }
  std::array<Output, 2>& outputs() { return outputs_; }
  const std::optional<Result>& result() const { return result_; }

 private:
  using Buffer = std::array<char, 65536>;

  void close_stream(int stream);
  void feed();
  size_t collect(int stream);
  void finish();

  Ticket ticket_;
  Request request_;
  std::function<void(int fd)> before_closing_;
  size_t fed_ = 0;
  std::unique_ptr<Buffer> buffer_;  // the caller's thread may have a small stack
  std::array<Output, 2> outputs_;
  std::optional<Result> result_;
};

}  // namespace cordon
