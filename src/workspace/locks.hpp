#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace cordon {

// Takes a flock() on the folder. Returns false if another process still holds it after
// `patience_ms`. Where the file system has no locks, it returns true.
bool lock_folder(const Fd& folder, uint64_t patience_ms = 0);

// Holds FILE.lock, as git does while it changes FILE.
class GitLock {
 public:
  // Waits a few seconds for a git that is at work. `holder` is written into the lock, so that the
  // same holder can take over one that a kill has left.
  GitLock(const std::string& file, const std::string& holder);
  GitLock(const GitLock&) = delete;
  GitLock& operator=(const GitLock&) = delete;
  ~GitLock();

  explicit operator bool() const { return is_held_; }

 private:
  std::string path_;
  bool is_held_ = false;
};

}  // namespace cordon
