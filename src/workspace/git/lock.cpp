#include "workspace/git/lock.hpp"

#include <poll.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"

namespace cordon {

GitLock::GitLock(const std::string& file, const std::string& holder) : path_(file + ".lock") {
  constexpr uint64_t kPatienceMs = 3000;
  constexpr int kPauseMs = 5;
  for (const uint64_t end = monotonic_ms() + kPatienceMs; monotonic_ms() < end;) {
    const Fd lock(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!lock && errno != EEXIST) throw_errno("make", path_);
    if (lock && write(lock.get(), holder.data(), holder.size()) < 0) {
      const int code = errno;
      unlink(path_.c_str());
      throw SystemError(concat("write ", quote(path_)), code);
    }
    is_held_ = lock || read_if_regular(path_) == holder;
    if (is_held_) return;
    poll(nullptr, 0, kPauseMs);
  }
}

GitLock::~GitLock() {
  if (is_held_) unlink(path_.c_str());
}

}  // namespace cordon
