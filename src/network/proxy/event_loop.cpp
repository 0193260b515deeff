#include "network/proxy/event_loop.hpp"

#include <poll.h>
#include <sched.h>

#include "base/error.hpp"

namespace cordon {

EventLoop::EventLoop() {
  // Left alone, libevent writes to the command's stderr, and exits through the parent's handlers.
  event_set_log_callback([](int, const char*) {});
  event_set_fatal_callback([](int) { _exit(1); });
  const std::unique_ptr<event_config, void (*)(event_config*)> config(event_config_new(),
                                                                      event_config_free);
  event_config_require_features(config.get(), EV_FEATURE_ET);
  event_config_set_flag(config.get(), EVENT_BASE_FLAG_IGNORE_ENV);
  if (config) base_.reset(event_base_new_with_config(config.get()));
  if (!base_) throw_errno("make an event loop");
}

EventLoop::Event::Event(EventLoop& owner, Fd watched, short wanted, const timeval* delay,
                        Handler on_event)
    : loop(owner),
      fd(std::move(watched)),
      handler(std::move(on_event)),
      registration(event_new(loop.base_.get(), fd.get(), wanted, call_handler, this), event_free) {
  if (!registration || event_add(registration.get(), delay) < 0) throw_errno("watch a socket");
}

void EventLoop::call_handler(int /*descriptor*/, short events, void* argument) {
  Event& self = *static_cast<Event*>(argument);
  EventLoop& loop = self.loop;
  if (!loop.woke_) loop.woke_ = Clock::now();
  // EV_CLOSED comes with every report after the peer's end, unless the socket has an error.
  self.seen = static_cast<short>((self.seen & ~EV_CLOSED) | events);
  try {
    Handler(self.handler)();  // a copy, because the handler may destroy its own event
  } catch (...) {
    loop.error_ = std::current_exception();  // no exception may cross libevent
    event_base_loopbreak(loop.base_.get());
  }
}

bool EventLoop::run(int flags) {
  woke_.reset();
  check(event_base_loop(base_.get(), flags), "wait for the network");
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return woke_.has_value();
}

// While peers answer within microseconds, sleeping and waking takes longer than asking again.
void EventLoop::wait_and_dispatch() {
  using namespace std::chrono_literals;
  constexpr auto kLongestSpin = 50us;
  const auto start = Clock::now();
  woke_.reset();
  if (last_wait_was_short_ && start >= no_spin_until_) {
    while (!dispatch() && Clock::now() < start + kLongestSpin) sched_yield();
    // A yield that took this long means that other work wants the CPU, so spinning only costs.
    if (woke_.value_or(Clock::now()) > start + 700us) no_spin_until_ = Clock::now() + 200ms;
  }
  if (!woke_) run(EVLOOP_ONCE);
  last_wait_was_short_ = woke_ < start + 2 * kLongestSpin;
}

Watched::Watched(EventLoop& loop, Fd fd, short events, EventLoop::Handler handler)
    : event_(std::make_unique<EventLoop::Event>(loop, std::move(fd), events | EV_PERSIST, nullptr,
                                                std::move(handler))) {}

// libevent does not tell an error from readiness. Unlike SO_ERROR, poll leaves the error in place.
bool Watched::has_error() const {
  pollfd state{fd()};
  return !saw(EV_CLOSED) && retry([&] { return poll(&state, 1, 0); }) > 0 &&
         (state.revents & POLLERR) != 0;
}

void Timer::set(uint64_t in_ms, EventLoop::Handler handler) {
  const timeval delay{static_cast<time_t>(in_ms / 1000),
                      static_cast<suseconds_t>(in_ms % 1000 * 1000)};
  event_ = std::make_unique<EventLoop::Event>(loop_, Fd(), 0, &delay, std::move(handler));
}

}  // namespace cordon
