#include "workspace/locks.hpp"

#include <sys/file.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/poller.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

bool try_for(uint64_t patience_ms, const std::function<bool()>& attempt) {
  constexpr uint64_t kPauseMs = 5;
  for (const uint64_t end = monotonic_ms() + patience_ms; !attempt();) {
    if (monotonic_ms() >= end) return false;
    readable_within(-1, kPauseMs);
  }
  return true;
}

}  // namespace

bool lock_folder(const Fd& folder, uint64_t patience_ms) {
  return try_for(patience_ms, [&] {
    return flock(folder.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  });
}

GitLock::GitLock(const std::string& file, const std::string& holder) : path_(file + ".lock") {
  is_held_ = try_for(/*patience_ms=*/3000, [&] {
    const Fd lock(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!lock && errno != EEXIST) throw_errno("make", path_);
    if (lock && write(lock.get(), holder.data(), holder.size()) < 0) {
      const int code = errno;
      unlink(path_.c_str());
      throw SystemError(concat("write ", quote(path_)), code);
    }
    return lock || read_if_regular(path_) == holder;
  });
}

GitLock::~GitLock() {
  if (is_held_) unlink(path_.c_str());
}

}  // namespace cordon
