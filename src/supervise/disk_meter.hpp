#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "base/process.hpp"
#include "host/facts.hpp"
#include "plan/plan.hpp"

namespace cordon {

// What Cordon keeps on disk for one run.
struct KeptFolders {
  Strings on_host;  // none lies within another
  // The mount points inside, and whether what is written there goes to one of `on_host`.
  std::map<std::string, bool, std::less<>> inside;
};
// The layers, the substitutes, and what else the command can write in Cordon's scratch folder.
KeptFolders find_kept_folders(const Plan& plan, const HostFacts& facts, bool with_state);

// One count of the space that they take. It is made by a child process, since it may take long,
// and since only a user namespace gives the right to enter the folders that a command has closed.
class DiskMeter {
 public:
  // `proc` is the sandbox's /proc, for the files that are deleted but still open.
  DiskMeter(const KeptFolders& kept, int proc);
  ~DiskMeter();

  // Readable once bytes() would not wait.
  int descriptor() const { return answer_.get(); }
  int64_t bytes() const;

 private:
  Fd answer_;
  Process child_;
};

}  // namespace cordon
