#include "api/readiness.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/error.hpp"

namespace cordon {

void Readiness::watch(const Interests& interests) {
  set_ = Fd(check(epoll_create1(EPOLL_CLOEXEC), "watch a run"));
  for (const pollfd& one : interests) {
    if (one.fd >= 0 && !add(one.fd, one.events == POLLOUT ? EPOLLOUT : EPOLLIN)) {
      throw_errno("watch a run");
    }
  }
}

void Readiness::forget(int fd) const { epoll_ctl(set_.get(), EPOLL_CTL_DEL, fd, nullptr); }

void Readiness::stay_ready() {
  ended_ = Fd(eventfd(1, EFD_CLOEXEC));
  if (set_) add(ended_.get(), EPOLLIN);
}

bool Readiness::add(int fd, uint32_t events) const {
  epoll_event event{events};
  return epoll_ctl(set_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
}

}  // namespace cordon
