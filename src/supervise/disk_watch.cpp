#include "supervise/disk_watch.hpp"

#include <sys/stat.h>
#include <sys/vfs.h>

#include <set>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

constexpr int64_t kFastestBytesPerMs = 4 << 20;
constexpr int64_t kShortestPauseMs = 2, kLongestPauseMs = 250;
constexpr int64_t kEndless = INT64_MAX / 4;

}  // namespace

DiskWatch::DiskWatch(KeptFolders kept, Limit limit, uint64_t* used)
    : kept_(std::move(kept)),
      limit_(is_limited(limit) ? std::optional<int64_t>(std::min<uint64_t>(*limit, kEndless))
                               : std::nullopt),
      used_(used) {}

void DiskWatch::attach(Fd in_memory, Fd proc) {
  in_memory_ = std::move(in_memory);
  proc_ = std::move(proc);
}

void DiskWatch::begin() {
  if (!limit_ && kept_.on_host.empty()) return;
  reserves_.clear();
  std::set<dev_t> disks;
  for (const auto& folder : kept_.on_host) {
    struct stat status {};
    cordon::check(stat(folder.c_str(), &status), "inspect", folder);
    if (disks.insert(status.st_dev).second) reserves_.emplace_back(folder);
  }
  if (limit_) {
    memory_at_start_ = in_memory();
    free_then_ = level().free;
    disk_ = count_now();
    disk_at_start_ = disk_ - static_cast<int64_t>(used_ ? *used_ : 0);
  }
  next_check_ = monotonic_ms() + kShortestPauseMs;
  count_due_at_ = monotonic_ms() + kLongestPauseMs;
}

DiskReserve::Level DiskWatch::level() const {
  DiskReserve::Level all{0, kEndless};
  for (const DiskReserve& reserve : reserves_) {
    const auto [free, room] = reserve.level();
    all = {all.free + free, std::min(all.room, room)};
  }
  return all;
}

int64_t DiskWatch::in_memory() const {
  struct statfs space {};
  cordon::check(fstatfs(in_memory_.get(), &space), "measure the private folders");
  return static_cast<int64_t>((space.f_blocks - space.f_bfree) * space.f_bsize +
                              (space.f_files - space.f_ffree) * kBytesPerFile);
}

int64_t DiskWatch::count_now() {
  meter_.reset();
  return kept_.on_host.empty() ? 0 : DiskMeter(kept_, proc_.get()).bytes();
}

int64_t DiskWatch::added() {
  const int64_t now = in_memory() - memory_at_start_ + disk_ - disk_at_start_;
  most_added_ = std::max(most_added_, now);
  return now;
}

void DiskWatch::take_count() {
  disk_ = meter_->bytes();
  meter_.reset();
  const uint64_t now = monotonic_ms();
  // Counting takes at most half of a CPU while the limit is in doubt, and a twentieth otherwise.
  // It goes on even so, since what others delete can hide the run's writes in the free space.
  count_allowed_at_ = now + (now - count_began_);
  count_due_at_ = now + std::max<uint64_t>(20 * (now - count_began_), 2 * kLongestPauseMs);
  next_check_ = now;
}

std::optional<ResourceExhausted> DiskWatch::check() {
  const uint64_t now = monotonic_ms();
  if (!next_check_ || now < *next_check_) return std::nullopt;
  auto [free, room] = level();
  if (limit_) {
    const int64_t left = *limit_ - added();
    if (left < 0) return ResourceExhausted{"disk"};
    const int64_t left_at_worst = left - std::max<int64_t>(free_then_ - free, 0);
    if (!meter_ && !kept_.on_host.empty() &&
        now >= (left_at_worst < 0 ? count_allowed_at_ : count_due_at_)) {
      free_then_ = free;
      count_began_ = now;
      meter_.emplace(kept_, proc_.get());
    }
    room = std::min(room, std::max<int64_t>(left_at_worst, 0));
  }
  if (room < 0) return ResourceExhausted{"disk", /*outer=*/true};
  next_check_ = now + std::clamp(room / kFastestBytesPerMs, kShortestPauseMs, kLongestPauseMs);
  return std::nullopt;
}

std::optional<ResourceExhausted> DiskWatch::finish(bool failed, Usage& usage) {
  if (!next_check_) return std::nullopt;
  if (limit_) {
    disk_ = count_now();
    const bool passed = added() > *limit_;
    usage.disk_bytes = most_added_;
    if (used_) *used_ = std::max<int64_t>(disk_ - disk_at_start_, 0);
    if (passed) return ResourceExhausted{"disk"};
  }
  if (failed && level().room < 0) return ResourceExhausted{"disk", /*outer=*/true};
  return std::nullopt;
}

}  // namespace cordon
