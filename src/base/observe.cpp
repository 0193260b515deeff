#include "base/observe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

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

void Observations::add(const std::string& path, Aspect aspect) {
  if (stamps_.contains({path, aspect})) return;
  // The folder first, so that a change in between shows in it.
  const auto [entry, is_new] = absences_.try_emplace(std::string(parent_path(path)));
  Absences& absent = entry->second;
  if (is_new) {
    absent.folder = stamp_of(entry->first, Aspect::kContent);
    absent.folder_vouches = absent.folder.keeps_times && !is_in_current_tick(absent.folder.time);
  }
  const Stamp stamp = stamp_of(path, aspect);
  if (stamp.error == ENOENT && aspect == Aspect::kEntry) {
    absent.paths.insert(path);
    return;
  }
  stamps_[{path, aspect}] = stamp;
  if (is_in_current_tick(stamp.time)) too_recent_ = true;
}

bool Observations::still_hold() const {
  pollfd mounts{mount_table_.get(), POLLPRI};
  if (too_recent_ || !mount_table_ || poll(&mounts, 1, 0) != 0) return false;
  for (const auto& [folder, absent] : absences_) {
    if (absent.paths.size() > 1 && absent.folder_vouches &&
        stamp_of(folder, Aspect::kContent) == absent.folder) {
      continue;
    }
    for (const auto& path : absent.paths) {
      if (stamp_of(path, Aspect::kEntry).error != ENOENT) return false;
    }
  }
  for (const auto& [subject, stamp] : stamps_) {
    if (stamp_of(subject.first, subject.second) != stamp) return false;
  }
  return std::all_of(answers_.begin(), answers_.end(),
                     [](const auto& entry) { return entry.first() == entry.second; });
}

Observations::Stamp Observations::stamp_of(const std::string& path, Aspect aspect) {
  struct statx status {};
  const int flags = AT_NO_AUTOMOUNT | (aspect == Aspect::kEntry ? AT_SYMLINK_NOFOLLOW : 0);
  if (statx(AT_FDCWD, path.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &status) < 0) {
    return {errno};
  }
  // Inode numbers are used again, so a time tells the new from the old. A folder's change time
  // would also move with each file that is made in it.
  const bool has_birth = (status.stx_mask & STATX_BTIME) != 0;
  const bool by_birth = aspect == Aspect::kEntry && S_ISDIR(status.stx_mode) && has_birth;
  const statx_timestamp time = by_birth ? status.stx_btime : status.stx_ctime;
  return {0,
          makedev(status.stx_dev_major, status.stx_dev_minor),
          status.stx_ino,
          status.stx_mode,
          status.stx_uid,
          status.stx_gid,
          time.tv_sec % (INT64_MAX / kSecond) * kSecond + time.tv_nsec,
          has_birth};
}

}  // namespace cordon
