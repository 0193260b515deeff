#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "base/fd.hpp"

namespace cordon {

// The numbers are poll's and epoll's alike.
enum SocketEvent : uint32_t {
  kReadable = POLLIN,
  kWritable = POLLOUT,
  kBroken = POLLERR,
  kHungUp = POLLHUP,
  kEndIsQueued = 0x2000,  // the peer has finished sending; only Linux tells
  kOnlyChanges = 1U << 31,
};

// The relay's one thread. Nothing that it calls may wait.
class EventLoop {
 public:
  using Handler = std::function<void()>;

  EventLoop();
  // Handles what is ready or due, after waiting at most this long. False if there was nothing.
  bool turn(int most_ms = -1);

 private:
  friend class Watched;
  friend class Timer;

  struct Slot {
    Handler handler;
    uint32_t wanted = 0, events = 0;
    uint32_t generation = 0;  // an event may be for the descriptor that had this number before
  };
  struct Ready {
    uint32_t descriptor, generation, events;
  };
  using Due = std::pair<uint64_t, uint64_t>;  // the time, and a serial number

  // event_loop_linux.cpp and event_loop_posix.cpp define these, and the constructor.
  void add(int descriptor);
  void remove(int descriptor);
  void wait(int most_ms);

  Fd poller_;
  // For wait(): whether the last one was very short, and until when the CPUs count as taken.
  bool is_busy_ = false;
  uint64_t crowded_until_ms_ = 0;
  std::vector<Slot> slots_;  // by descriptor
  std::vector<Ready> ready_;
  std::map<Due, Handler> timers_;
  uint64_t timers_set_ = 0;
};

// A descriptor whose events call a handler for as long as this object lives.
class Watched {
 public:
  // Each change is reported once, and remembered until forget().
  static constexpr uint32_t kChanges = kReadable | kWritable | kEndIsQueued | kOnlyChanges;

  Watched() = default;
  Watched(EventLoop& loop, Fd fd, uint32_t events, EventLoop::Handler handler);
  Watched(Watched&&) = default;
  Watched& operator=(Watched&& other) noexcept;
  ~Watched() { close(); }

  int fd() const { return fd_.get(); }
  explicit operator bool() const { return static_cast<bool>(fd_); }
  bool saw(uint32_t events) const { return fd_ && (slot().events & events) != 0; }
  void assume(uint32_t events) { slot().events |= events; }
  void forget(uint32_t events) { slot().events &= ~events; }
  void set_handler(EventLoop::Handler handler) { slot().handler = std::move(handler); }
  // Only for a socket that has no other descriptor, in any process.
  void close();
  // Stops watching it.
  Fd take();

 private:
  EventLoop::Slot& slot() const { return loop_->slots_[fd_.get()]; }

  EventLoop* loop_ = nullptr;
  Fd fd_;
};

// Calls a handler once, unless it is set again or destroyed first.
class Timer {
 public:
  explicit Timer(EventLoop& loop) : loop_(loop) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  // With 0, it is called after everything else that is ready has had its turn.
  void set(uint64_t in_ms, EventLoop::Handler handler);
  void cancel() { loop_.timers_.erase(due_); }

 private:
  EventLoop& loop_;
  EventLoop::Due due_;
};

}  // namespace cordon
