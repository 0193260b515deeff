#pragma once

#include <array>
#include <optional>

#include "runner/pool/request.hpp"
#include "runner/pool/ticket.hpp"

namespace cordon {

// The holder's side of one run: it sends the command, serves the streams that the ticket still
// has, and takes the result. It never blocks, and raises no signal.
class Exchange {
 public:
  Exchange(Ticket ticket, Request request);

  // Readable when advance() has work, and for good once the run has ended.
  int descriptor() const { return events_.get(); }
  // Does a bounded amount of work. True once the run has ended.
  bool advance();
  // Safe to call while another thread is in advance().
  void cancel() const;

  const Request& request() const { return request_; }
  std::array<Output, 2>& outputs() { return outputs_; }
  const Result& result() const { return result_; }

 private:
  void watch(int fd, uint32_t events, int source);
  void close_stream(int stream);
  void feed();
  size_t collect(int stream);
  void finish();

  Ticket ticket_;
  Request request_;
  Fd events_;
  size_t fed_ = 0;
  std::array<Output, 2> outputs_;
  bool ended_ = false;
  Result result_;
};

}  // namespace cordon
