#pragma once

#include <functional>
#include <string>

#include "base/fd.hpp"

namespace cordon {

// Returns "cordon-" and random hex digits.
std::string random_name();
bool is_random_name(std::string_view name);

// A new folder "cordon-<random>" that stays locked for as long as its maker lives. The lock is how
// a later run tells what a SIGKILL left behind from what is in use.
struct ClaimedFolder {
  std::string path;
  Fd lock;
};
ClaimedFolder claim_folder(const std::string& parent, mode_t mode = 0700);
// Calls `remove` with each claimed folder in `parent` whose maker is gone.
void sweep_abandoned(const std::string& parent,
                     const std::function<void(const std::string& path)>& remove);
// Removes a tree if it is this user's. A failure is left for the next sweep.
void remove_leftover(const std::string& path);

// Returns this user's folder for what runs keep on disk while they last. No sandbox sees it.
std::string scratch_root();
// Tells whether the folder is this user's, and closed to everyone else.
bool is_private_folder(const std::string& folder);
// Makes the scratch root, and refuses one that is anyone else's.
std::string private_scratch_root();

// A symlink of this name in a scratch folder says that its contents are still wanted. The folder
// then stays for as long as the link leads to a file, and for a week in any case.
inline constexpr const char* kWantedBy = "wanted-by";

// A private folder on disk, removed with this object, or by the next run after a SIGKILL.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(ScratchFolder&&) = default;
  ~ScratchFolder();

  const std::string& path() const { return folder_.path; }
  // Removes it now and, unlike the destructor, throws if that fails.
  void remove();

 private:
  ClaimedFolder folder_;
};

void sweep_scratch();

}  // namespace cordon
