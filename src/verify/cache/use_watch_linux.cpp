#include <sys/inotify.h>

#include "base/file.hpp"
#include "verify/cache/use_watch.hpp"

namespace cordon::verify {

// The kernel removes a one-shot watch at its first event, even if the queue of events is full. So
// nothing has to be read while the command runs.
UseWatch::UseWatch(const std::string& top, Strings paths)
    : paths_(std::move(paths)), watcher_(inotify_init1(IN_CLOEXEC)) {
  constexpr uint32_t kAnyUse = IN_ALL_EVENTS | IN_ONESHOT | IN_DONT_FOLLOW;
  // The user's editor draws on the same quota.
  const auto quota = parse_unsigned(read_trimmed("/proc/sys/fs/inotify", "max_user_watches"));
  if (!watcher_ || paths_.size() > quota.value_or(0) / 4) return;
  for (const auto& path : paths_) {
    watches_.push_back(inotify_add_watch(watcher_.get(), concat(top, "/", path).c_str(), kAnyUse));
  }
}

Paths UseWatch::used() && {
  Paths paths;
  for (size_t i = 0; i < paths_.size(); ++i) {
    if (i >= watches_.size() || inotify_rm_watch(watcher_.get(), watches_[i]) < 0)
      paths.insert(paths.end(), std::move(paths_[i]));
  }
  return paths;
}

}  // namespace cordon::verify
