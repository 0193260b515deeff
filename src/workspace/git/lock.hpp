#pragma once

#include <string>

namespace cordon {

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
