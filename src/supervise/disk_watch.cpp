#include "supervise/disk_watch.hpp"

#include <sched.h>
#include <sys/vfs.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "base/units.hpp"
#include "confine/identity.hpp"

namespace cordon {
namespace {

constexpr int64_t kFastestBytesPerMs = 4 << 20;
constexpr int64_t kShortestPauseMs = 2, kLongestPauseMs = 250;
constexpr int64_t kEndless = INT64_MAX / 4;

// Each file counts once, however many names it has, and wherever it is moved during the count.
struct Tally {
  void add(const struct stat& file) {
    if (seen.emplace(file.st_dev, file.st_ino).second)
      bytes += file.st_blocks * 512 + kBytesPerFile;
  }

  std::set<std::pair<dev_t, ino_t>> seen;
  int64_t bytes = 0;
};

bool is_kept(const KeptFolders& kept, std::string_view path) {
  for (;; path = parent_path(path)) {
    if (const auto place = kept.inside.find(path); place != kept.inside.end()) return place->second;
    if (path.size() <= 1) return false;
  }
}

void count_deleted_files(const KeptFolders& kept, int proc, const std::string& process,
                         Tally& tally) try {
  const Fd files = open_file(process + "/fd", O_RDONLY | O_DIRECTORY, 0, proc);
  for (const auto& number : list_folder(".", files.get())) {
    const std::string path = read_link(number, files.get()).value_or("");
    struct stat status {};
    if (path.starts_with('/') && path.ends_with(" (deleted)") && is_kept(kept, path) &&
        fstatat(files.get(), number.c_str(), &status, 0) == 0 && status.st_nlink == 0) {
      tally.add(status);
    }
  }
} catch (const SystemError&) {
  // The process has ended, or keeps its descriptors to itself.
}

void count_tree(const std::string& top, Tally& tally) {
  // A walk loses its way if the folder that it is in is moved.
  for (int tries = 0; tries < 3; ++tries) {
    const auto enter = [&](int folder, const std::string& name) {
      struct stat status {};
      if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return Fd();
      tally.add(status);
      if (!S_ISDIR(status.st_mode)) return Fd();
      return Fd(openat(folder, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    };
    try {
      return walk_tree(top, AT_FDCWD, {enter});
    } catch (const SystemError&) {
      continue;
    }
  }
}

// This is a child process, since a count may take long, and since only a user namespace gives the
// right to enter the folders that a command has closed.
[[noreturn]] void measure(const KeptFolders& kept, int proc, int answer) try {
  part_from_parent({proc, answer});
  Tally tally;
  // First, because a user namespace of its own ends the right to look at other processes.
  for (const auto& name : proc < 0 ? Strings() : list_folder(".", proc)) {
    if (parse_unsigned(name)) count_deleted_files(kept, proc, name, tally);
  }
  if (const Identity own{geteuid(), getegid()}; own.uid != 0) {
    check(unshare(CLONE_NEWUSER), "make a user namespace");
    write_id_maps(open_file("/proc/self", O_PATH).get(), own, own);
  }
  for (const auto& folder : kept.on_host) count_tree(folder, tally);
  write_all(answer, concat(tally.bytes));
  _exit(0);
} catch (const std::exception& error) {
  const std::string_view text = error.what();
  _exit(write(answer, text.data(), text.size()) < 0 ? 2 : 1);
}

}  // namespace

KeptFolders find_kept_folders(const Plan& plan, const HostFacts& facts, bool with_state) {
  std::set<std::string, std::less<>> tops;
  for (const auto& [place, substitute] : facts.substitutes.folders) {
    if (!substitute.layered) tops.insert(substitute.source);
  }
  if (with_state && facts.state) tops.insert(facts.state->real);
  const std::string scratch =
      facts.substitutes.folders.empty() ? "" : Resolver().resolve(scratch_root()).real;
  KeptFolders kept;
  std::set<std::string, std::less<>> written;
  for (const Rule& rule : plan.rules) {
    const auto* bind = std::get_if<Show>(&rule.action);
    const auto* overlay = std::get_if<CopyOnWrite>(&rule.action);
    const auto* image = std::get_if<ImageLayers>(&rule.action);
    if (!is_one_of<Show, CopyOnWrite, Private, ImageLayers>(rule.action)) continue;
    std::string folder = overlay ? overlay->layers : image ? image->changes : "";
    if (bind && bind->access == Access::kWrite && bind->is_folder &&
        (tops.contains(bind->source) || (!scratch.empty() && is_within(bind->source, scratch)))) {
      folder = bind->source;
    }
    kept.inside[rule.target] = !folder.empty();
    if (!folder.empty()) written.insert(std::move(folder));
  }
  for (const auto& folder : written) {
    if (!is_within_any(folder, kept.on_host)) kept.on_host.push_back(folder);
  }
  return kept;
}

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
    count_now();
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

void DiskWatch::start_count() {
  stop_count();
  Pipe pipe = make_pipe();
  counter_ = Process::fork("start to measure the run's files",
                           [&] { measure(kept_, proc_.get(), pipe.write.get()); });
  count_ = std::move(pipe.read);
}

void DiskWatch::stop_count() {
  if (!count_) return;
  counter_.signal(SIGKILL);
  counter_.wait_unless_stuck(2000);
  count_.reset();
}

void DiskWatch::await_count() {
  const std::string answer = read_all(count_.get());
  stop_count();
  const auto number = parse_unsigned(answer);
  if (!number) {
    throw std::runtime_error(concat("cannot measure the run's files for --disk: ",
                                    answer.empty() ? "the process was killed" : answer));
  }
  disk_ = static_cast<int64_t>(*number);
}

void DiskWatch::count_now() {
  if (kept_.on_host.empty()) return;
  start_count();
  await_count();
}

int64_t DiskWatch::added() {
  const int64_t now = in_memory() - memory_at_start_ + disk_ - disk_at_start_;
  most_added_ = std::max(most_added_, now);
  return now;
}

void DiskWatch::take_count() {
  await_count();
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
    if (!count_ && !kept_.on_host.empty() &&
        now >= (left_at_worst < 0 ? count_allowed_at_ : count_due_at_)) {
      free_then_ = free;
      count_began_ = now;
      start_count();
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
    count_now();
    const bool passed = added() > *limit_;
    usage.disk_bytes = most_added_;
    if (used_) *used_ = std::max<int64_t>(disk_ - disk_at_start_, 0);
    if (passed) return ResourceExhausted{"disk"};
  }
  if (failed && level().room < 0) return ResourceExhausted{"disk", /*outer=*/true};
  return std::nullopt;
}

}  // namespace cordon
