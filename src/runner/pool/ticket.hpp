#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/text.hpp"

//   WarmPool ── fork ──► worker: builds a sandbox, waits, supervises one run, and begins again
//      │  ▲                 │  ▲
//      │  └──── ticket ─────┘  │ the command; a shutdown, to cancel
//      └─────── ticket ──► Exchange (in `cordon batch`, or in a program that links libcordon)
//                              ▲ the output; then the result
namespace cordon {

// What a ticket is wanted for.
struct Task {
  // All but the first are for a lasting sandbox. kCopy and kSnapshot have two words, as
  // their commands do.
  enum Kind { kRun, kStart, kExec, kCopy, kSnapshot, kStop } kind = kRun;
  std::string sandbox;
  std::string policy;  // JSON to add to the base; or empty
};

// The right to one run. Dropping it unused dismisses its worker.
struct Ticket {
  Fd channel;
  std::array<Fd, 3> streams;  // the outer ends of the command's pipes
  Fd input_reader;            // while it is open, a write to streams[0] raises no SIGPIPE
};

// The worker's ends of a ticket.
struct WorkerEnds {
  Fd channel;
  std::array<Fd, 3> streams;
  std::array<bool, 3> is_own{};  // a pipe of the ticket's, not a descriptor that was given
};

// A stream that is in `given` is used as it is, and has no outer end.
std::pair<Ticket, WorkerEnds> make_ticket(std::array<Fd, 3> given = {});

// Returns false if the other end is gone.
bool send_ticket(int channel, const Ticket& ticket, uint64_t label = 0);
// Returns nothing if the other end is gone.
std::optional<std::pair<Ticket, uint64_t>> receive_ticket(int channel);

// How a run ended.
struct Result {
  int status = 0;
  std::string kind;
  std::string receipt;  // JSON, on one line
};
bool send_result(int channel, const Result& result);
std::optional<Result> receive_result(int channel);

// Some of the three standard streams, as the descriptors of a message.
struct StreamList {
  std::string numbers;  // such as "02"
  std::vector<int> descriptors;
};
StreamList list_streams(const std::array<int, 3>& streams);
std::array<Fd, 3> place_streams(std::string_view numbers, std::vector<Fd>& descriptors);

}  // namespace cordon
