#pragma once

#include <optional>
#include <vector>

#include "base/disk_reserve.hpp"
#include "base/process.hpp"
#include "host/facts.hpp"
#include "plan/plan.hpp"
#include "policy/receipt.hpp"

namespace cordon {

// What Cordon keeps on disk for one run.
struct KeptFolders {
  Strings on_host;  // none lies within another
  // The mount points inside, and whether what is written there goes to one of `on_host`.
  std::map<std::string, bool, std::less<>> inside;
};
// Finds the layers, the substitutes, and what else the command can write in the scratch folder.
KeptFolders find_kept_folders(const Plan& plan, const HostFacts& facts, bool with_state);

// Holds a run to --disk, and keeps it out of the reserve of each disk that Cordon keeps its files
// on. An ordinary user can set no quota, so it looks: at the free space, which is cheap, as often
// as the room that is left demands; and at the files when that says the limit may have been passed.
class DiskWatch {
 public:
  // `used` is RunOptions::disk_used.
  explicit DiskWatch(KeptFolders kept, Limit limit = {}, uint64_t* used = nullptr);
  ~DiskWatch() { stop_count(); }

  // A limit needs the tmpfs of the private folders, and the sandbox's /proc for deleted files.
  void attach(Fd in_memory, Fd proc);
  // What is there now is not the run's. Call it just before the command starts.
  void begin();

  // Call take_count() when this is readable.
  int descriptor() const { return count_.get(); }
  void take_count();
  // Says when check() is due, by monotonic_ms(), if there is anything to watch.
  std::optional<uint64_t> next_check() const { return next_check_; }
  std::optional<ResourceExhausted> check();
  // Call it after the run's last process. A reserve that is reached only explains a failure.
  std::optional<ResourceExhausted> finish(bool failed, Usage& usage);

 private:
  DiskReserve::Level level() const;
  int64_t in_memory() const;
  void start_count();
  void stop_count();
  void await_count();
  void count_now();
  // Returns what the run is known for certain to have added.
  int64_t added();

  const KeptFolders kept_;
  const std::optional<int64_t> limit_;
  uint64_t* const used_;
  Fd in_memory_, proc_;
  std::vector<DiskReserve> reserves_;
  int64_t memory_at_start_ = 0, disk_at_start_ = 0;
  int64_t disk_ = 0, free_then_ = 0;  // the last count, and the free space when it began
  int64_t most_added_ = 0;
  Process counter_;
  Fd count_;  // its answer comes here
  uint64_t count_began_ = 0, count_allowed_at_ = 0, count_due_at_ = 0;
  std::optional<uint64_t> next_check_;
};

}  // namespace cordon
