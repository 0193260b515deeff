#pragma once

#include <event2/event.h>

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "base/fd.hpp"

namespace cordon {

// libevent's loop, on the relay's one thread. Nothing that it calls may wait.
class EventLoop {
 public:
  using Handler = std::function<void()>;

  EventLoop();
  // Both call the handlers that are ready or due, and throw what a handler threw. The first waits
  // until there is one, and the second returns whether there was.
  void wait_and_dispatch();
  bool dispatch() { return run(EVLOOP_ONCE | EVLOOP_NONBLOCK); }

 private:
  friend class Watched;
  friend class Timer;
  using Clock = std::chrono::steady_clock;

  struct Event {
    Event(EventLoop& owner, Fd watched, short wanted, const timeval* delay, Handler on_event);

    EventLoop& loop;
    Fd fd;
    Handler handler;
    short seen = 0;
    std::unique_ptr<event, void (*)(event*)> registration;
  };

  static void call_handler(int descriptor, short events, void* argument);
  bool run(int flags);

  std::unique_ptr<event_base, void (*)(event_base*)> base_{nullptr, event_base_free};
  std::exception_ptr error_;
  std::optional<Clock::time_point> woke_;  // when the last run called its first handler
  bool last_wait_was_short_ = false;
  Clock::time_point no_spin_until_;
};

// A descriptor whose events call a handler for as long as this object lives.
class Watched {
 public:
  // Each change is reported once, and remembered until forget(). EV_CLOSED means that the peer has
  // finished sending, and only Linux reports it. An error is reported as EV_READ and EV_WRITE.
  static constexpr short kChanges = EV_READ | EV_WRITE | EV_CLOSED | EV_ET;

  Watched() = default;
  Watched(EventLoop& loop, Fd fd, short events, EventLoop::Handler handler);

  int fd() const { return event_ ? event_->fd.get() : -1; }
  explicit operator bool() const { return event_ != nullptr; }
  bool saw(short events) const { return event_ && (event_->seen & events) != 0; }
  void assume(short events) { event_->seen = static_cast<short>(event_->seen | events); }
  void forget(short events) { event_->seen = static_cast<short>(event_->seen & ~events); }
  // Whether the socket has an error that no read or write has returned yet.
  bool has_error() const;
  void set_handler(EventLoop::Handler handler) { event_->handler = std::move(handler); }
  void close() { event_.reset(); }
  // Stops watching the descriptor, and leaves it open.
  Fd take() { return std::move(std::exchange(event_, nullptr)->fd); }

 private:
  std::unique_ptr<EventLoop::Event> event_;
};

// Calls a handler once, unless it is set again or destroyed first.
class Timer {
 public:
  explicit Timer(EventLoop& loop) : loop_(loop) {}

  // With 0, the handler is called after everything else that is ready has had its turn.
  void set(uint64_t in_ms, EventLoop::Handler handler);
  void cancel() { event_.reset(); }

 private:
  EventLoop& loop_;
  std::unique_ptr<EventLoop::Event> event_;
};

}  // namespace cordon
