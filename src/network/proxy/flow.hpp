#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.hpp"
#include "network/proxy/event_loop.hpp"

namespace cordon {

// All flows share a few pipes and one buffer, so that memory does not grow with the connections.
class FlowBuffers {
 public:
  std::optional<Pipe> borrow();
  // A pipe that still holds bytes is closed.
  void give_back(Pipe pipe, bool is_empty);

  std::vector<char> scratch = std::vector<char>(size_t{64} << 10);

 private:
  std::vector<Pipe> idle_;
  size_t lent_ = 0;
};

// A flow is one direction of a connection. It reads only what it can write, so a slow reader slows
// the writer down.
class Flow {
 public:
  enum class State {
    kOpen,
    kEnded,       // the sender has finished
    kReset,       // the sender failed
    kUnwritable,  // the receiver has gone
  };

  Flow(Watched& from, Watched& to, FlowBuffers& buffers)
      : from_(from), to_(to), buffers_(buffers) {}
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  ~Flow() { drop_pipe(); }

  State state() const { return state_; }
  void reopen() { state_ = State::kOpen; }

  // Writes what is queued. Returns true once nothing is left.
  bool flush();
  // Takes bytes for the caller to look at, which last until the next call on any flow.
  std::string_view read();
  // Passes on up to `most` bytes, after flush(), and returns how many.
  size_t pass(uint64_t most);
  // Returns whether it has written anything since this was last asked.
  bool has_moved() { return std::exchange(has_moved_, false); }

  std::string queued;

 private:
  bool can_read() const { return state_ == State::kOpen && from_.saw(EV_READ); }
  bool can_write() const { return state_ != State::kUnwritable && to_.saw(EV_WRITE); }
  size_t note_read(ssize_t result);
  size_t note_written(ssize_t result);
  size_t copy(size_t most);
  void drop_pipe();

  Watched& from_;
  Watched& to_;
  FlowBuffers& buffers_;
  State state_ = State::kOpen;
  std::optional<Pipe> pipe_;
  size_t in_pipe_ = 0;
  bool has_moved_ = false;
};

}  // namespace cordon
