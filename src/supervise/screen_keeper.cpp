#include "supervise/screen_keeper.hpp"

#include <fcntl.h>
#include <sys/mount.h>

#include "base/error.hpp"
#include "supervise/file_events.hpp"

namespace cordon {
namespace {

constexpr int kSignal = SIGPWR;  // any that nothing else uses, and that does not queue
constexpr const char* kTask = "follow the host's git folder";

// To be reconfigured, even as it is, empties a file system's cache of names.
void forget(const Fd& overlay) {
  check(fsconfig(overlay.get(), FSCONFIG_SET_FLAG, "ro", nullptr, 0), kTask);
  check(fsconfig(overlay.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0), kTask);
}

}  // namespace

ScreenKeeper::~ScreenKeeper() {
  if (ticker_) timer_delete(*ticker_);
}

// Not inotify, which takes longer to close than a run takes to start.
void ScreenKeeper::add(Fd folder, Fd overlay) {
  if (!changes_) changes_ = catch_events(kSignal);
  raise_events(folder.get(), kSignal);
  check(fcntl(folder.get(), F_NOTIFY, DN_CREATE | DN_DELETE | DN_MULTISHOT), kTask);
  forget(overlay);  // the command may have started
  folders_.push_back(std::move(folder));
  overlays_.push_back(std::move(overlay));
}

void ScreenKeeper::refresh() {
  take_event(changes_.get());
  for (const Fd& overlay : overlays_) forget(overlay);
  if (ticker_) return;
  // A file that is open inside is not forgotten, and nothing tells when it is closed.
  sigevent tick{};
  tick.sigev_notify = SIGEV_THREAD_ID;
  tick.sigev_signo = kSignal;
  tick._sigev_un._tid = gettid();
  timer_t timer{};
  check(timer_create(CLOCK_MONOTONIC, &tick, &timer), kTask);
  ticker_ = timer;
  constexpr timespec kInterval{0, 50'000'000};
  const itimerspec often{kInterval, kInterval};
  check(timer_settime(timer, 0, &often, nullptr), kTask);
}

}  // namespace cordon
