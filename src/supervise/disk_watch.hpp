#pragma once

#include <optional>
#include <vector>

#include "base/disk_reserve.hpp"
#include "policy/receipt.hpp"
#include "supervise/disk_meter.hpp"

namespace cordon {

// Holds a run to --disk, and keeps it out of the reserve of each disk that Cordon keeps its files
// on. An ordinary user can set no quota, so it looks: at the free space, which is cheap, as often
// as the room that is left demands; and at the files when that says the limit may have been passed.
class DiskWatch {
 public:
  // `used` is RunOptions::disk_used.
  explicit DiskWatch(KeptFolders kept, Limit limit = {}, uint64_t* used = nullptr);

  // With a limit: the tmpfs of the private folders, and the sandbox's /proc.
  void attach(Fd in_memory, Fd proc);
  // What is there now is not the run's. Call it just before the command starts.
  void begin();

  // Call take_count() when this is readable.
  int descriptor() const { return meter_ ? meter_->descriptor() : -1; }
  void take_count();
  // When check() is due, by monotonic_ms(). Never, if there is nothing to watch.
  std::optional<uint64_t> next_check() const { return next_check_; }
  std::optional<ResourceExhausted> check();
  // After the run's last process. A reserve that is reached only explains a failure.
  std::optional<ResourceExhausted> finish(bool failed, Usage& usage);

 private:
  DiskReserve::Level level() const;
  int64_t in_memory() const;
  int64_t count_now();
  // As far as it is known for certain.
  int64_t added();

  const KeptFolders kept_;
  const std::optional<int64_t> limit_;
  uint64_t* const used_;
  Fd in_memory_, proc_;
  std::vector<DiskReserve> reserves_;
  int64_t memory_at_start_ = 0, disk_at_start_ = 0;
  int64_t disk_ = 0, free_then_ = 0;  // the last count, and the free space when it began
  int64_t most_added_ = 0;
  std::optional<DiskMeter> meter_;
  uint64_t count_began_ = 0, count_allowed_at_ = 0, count_due_at_ = 0;
  std::optional<uint64_t> next_check_;
};

}  // namespace cordon
