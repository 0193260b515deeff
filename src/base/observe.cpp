#include "base/observe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <stdexcept>

#include "base/path.hpp"

namespace cordon {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

Observations* recording = nullptr;

// File times move in ticks, so a second change within the tick of the first would not show.
bool is_in_current_tick(int64_t time) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const int64_t age = now.tv_sec * kSecond + now.tv_nsec - time;
  const bool whole_seconds = time % kSecond == 0;
  return age > -kSecond && age <= (whole_seconds ? 2 * kSecond : 0);
}

}  // namespace

void observe(const std::string& path, Aspect aspect) {
  if (!recording || !path.starts_with('/')) return;
  if (!path.starts_with("/proc/") && !path.starts_with("/sys/")) recording->add(path, aspect);
}

Strings observed(const Question& ask) {
  if (!recording) return ask();
  struct Pause {
    ~Pause() { recording = paused; }
    Observations* paused = std::exchange(recording, nullptr);
  } const pause;
  return pause.paused->answers_.emplace_back(ask, ask()).second;
}

Observations::Observations() : mount_table_(open("/proc/self/mounts", O_RDONLY | O_CLOEXEC)) {}

void Observations::record(bool on) {
  if (on || recording == this) recording = on ? this : nullptr;
}

// One path as it is now. Each call is made only when it is needed, and once.
class Observations::Look {
 public:
  explicit Look(const std::string& path) : path_(path) {}

  Stamp entry() {
    // Inode numbers are used again, so a time tells the new from the old. A folder's change time
    // would also move with each file that is made in it.
    return stamp_of(own(), is_dated_folder() ? own().status.stx_btime : own().status.stx_ctime);
  }
  Stamp content() {
    const Found found = S_ISLNK(own().status.stx_mode) ? find(0) : own();
    return stamp_of(found, found.status.stx_ctime);
  }
  // Local file systems keep a folder's times, and some others do not.
  bool is_dated_folder() {
    return S_ISDIR(own().status.stx_mode) && (own().status.stx_mask & STATX_BTIME) != 0;
  }

 private:
  struct Found {
    struct statx status;
    int error;
  };

  static Stamp stamp_of(const Found& found, statx_timestamp time) {
    const auto& [status, error] = found;
    return {error,
            makedev(status.stx_dev_major, status.stx_dev_minor),
            status.stx_ino,
            status.stx_mode,
            status.stx_uid,
            status.stx_gid,
            time.tv_sec % (INT64_MAX / kSecond) * kSecond + time.tv_nsec};
  }
  Found find(int flags) const {
    Found found{};
    constexpr unsigned kWanted = STATX_BASIC_STATS | STATX_BTIME;
    if (statx(AT_FDCWD, path_.c_str(), flags | AT_NO_AUTOMOUNT, kWanted, &found.status) < 0)
      found.error = errno;
    return found;
  }
  const Found& own() { return own_ ? *own_ : own_.emplace(find(AT_SYMLINK_NOFOLLOW)); }

  const std::string& path_;
  std::optional<Found> own_;
};

void Observations::add(const std::string& path, Aspect aspect) {
  auto& [parent, folder] = *paths_.try_emplace(std::string(parent_path(path))).first;
  if (aspect == Aspect::kEntry && folder.names.contains(path)) return;
  // The folder first, so that a change in between shows in it.
  if (aspect == Aspect::kEntry && folder.names.empty()) {
    Look look(parent);
    const bool vouches = look.is_dated_folder() && !is_in_current_tick(look.content().time);
    folder.vouches_while = vouches ? std::optional(look.content()) : std::nullopt;
  }
  Seen& seen = paths_[path];
  std::optional<Stamp>& kept = aspect == Aspect::kEntry ? seen.entry : seen.content;
  if (kept) return;
  Look look(path);
  const Stamp stamp = aspect == Aspect::kEntry ? look.entry() : look.content();
  if (is_in_current_tick(stamp.time)) too_recent_ = true;
  if (aspect == Aspect::kEntry && (stamp.error == ENOENT || S_ISLNK(stamp.mode))) {
    folder.names[path] = stamp;
  } else {
    kept = stamp;
  }
}

bool Observations::holds(const std::string& path, const Seen& seen) {
  Look look(path);
  if (seen.entry && look.entry() != *seen.entry) return false;
  if (seen.content && look.content() != *seen.content) return false;
  if (seen.names.empty() || (seen.vouches_while && look.content() == *seen.vouches_while))
    return true;
  return std::all_of(seen.names.begin(), seen.names.end(),
                     [](const auto& name) { return Look(name.first).entry() == name.second; });
}

bool Observations::still_hold() const try {
  pollfd mounts{mount_table_.get(), POLLPRI};
  if (too_recent_ || !mount_table_ || poll(&mounts, 1, 0) != 0) return false;
  for (const auto& [path, seen] : paths_) {
    if (!holds(path, seen)) return false;
  }
  return std::all_of(answers_.begin(), answers_.end(),
                     [](const auto& entry) { return entry.first() == entry.second; });
} catch (const std::runtime_error&) {
  return false;  // a question that had an answer has none now
}

}  // namespace cordon
