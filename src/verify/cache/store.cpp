#include "verify/cache/store.hpp"

#include <sys/file.h>

#include <ctime>

#include "base/disk_reserve.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "base/units.hpp"
#include "workspace/archive.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kMostCacheEntries = 256;
// What a registry serves is an input too, and no key can hold it.
constexpr int64_t kLongestLifeSeconds = int64_t{7} * 24 * 60 * 60;
constexpr const char* kSummaryFile = "/summary";

void transfer_summary(Archive& archive, CacheStore::Summary& summary) {
  archive.transfer(summary.kind, summary.workspace, summary.bytes, summary.made);
}

bool has_expired(const CacheStore::Summary& summary) {
  const int64_t age = time(nullptr) - summary.made;
  return age < 0 || age > kLongestLifeSeconds;
}

// Returns no descriptor if the lock is taken, or if the folder has lost its name meanwhile.
Fd lock_entry(const std::string& folder, int kind) {
  Fd entry(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!entry || flock(entry.get(), kind | LOCK_NB) < 0) return {};
  const auto named = try_status(folder);
  if (!named || named->st_ino != status_of(entry.get()).st_ino) return {};
  return entry;
}

}  // namespace

CacheStore::CacheStore(const Caller& caller)
    : path_(caller.expand("$XDG_CACHE_HOME/cordon/verify")) {
  const std::string_view size = caller.variable("CORDON_CACHE_SIZE").value_or("");
  try {
    if (!size.empty()) most_bytes_ = parse_size(size);
  } catch (const Refusal& refusal) {
    throw Refusal(concat("CORDON_CACHE_SIZE: ", refusal.what()), refusal.fix());
  }
}

bool CacheStore::make_usable() const try {
  // Under sudo the home may be another user's, who could then replace the entries.
  struct stat status {};
  std::string_view above = path_;
  while (above.size() > 1 && stat(std::string(above).c_str(), &status) < 0)
    above = parent_path(above);
  if (!path_.starts_with('/') || above.size() <= 1 || status.st_uid != geteuid()) return false;
  make_folders(path_);
  return is_private_folder(path_);
} catch (const SystemError&) {
  return false;
}

std::vector<CacheStore::Summary> CacheStore::list() const {
  std::vector<std::pair<int64_t, Summary>> found;
  for (auto& name : list_folder(path_)) {
    const std::string folder = path_in(path_, name);
    const auto status = try_status(folder);
    if (is_random_name(name) || !status || !S_ISDIR(status->st_mode)) continue;
    const std::string text = read_if_regular(folder + kSummaryFile).value_or("");
    Summary summary;
    try {
      Archive archive(text);
      transfer_summary(archive, summary);
    } catch (const Refusal&) {
      summary = {.kind = "damaged"};
    }
    summary.used = status->st_mtime;
    summary.name = std::move(name);
    found.emplace_back(stamp_of(*status).modified_ns, std::move(summary));
  }
  std::ranges::sort(found, std::greater(), &std::pair<int64_t, Summary>::first);
  std::vector<Summary> summaries;
  summaries.reserve(found.size());
  for (auto& entry : found) summaries.push_back(std::move(entry.second));
  return summaries;
}

bool CacheStore::find(const std::string& key,
                      const std::function<bool(const std::string&)>& use) const {
  for (const Summary& summary : list()) {
    if (!summary.name.starts_with(key + "-") || has_expired(summary)) continue;
    const std::string folder = path_in(path_, summary.name);
    const Fd lock = lock_entry(folder, LOCK_SH);
    if (!lock || !use(folder)) continue;
    futimens(lock.get(), nullptr);
    return true;
  }
  return false;
}

bool CacheStore::remove(const std::string& name) const {
  const std::string folder = path_in(path_, name);
  const std::string leaving = path_in(path_, random_name());
  const Fd lock = lock_entry(folder, LOCK_EX);
  if (!lock || rename(folder.c_str(), leaving.c_str()) < 0) return !path_exists(folder);
  remove_leftover(leaving);
  return true;
}

bool CacheStore::make_room(uint64_t bytes) const {
  sweep_abandoned(path_, remove_leftover);
  const auto summaries = list();
  uint64_t held = 0;
  for (const Summary& summary : summaries) held += summary.bytes;
  const uint64_t free = std::max<int64_t>(DiskReserve(path_).level().room, 0);
  const uint64_t bound = std::min(most_bytes_, (free + held) / 4);
  if (bytes > bound) return false;
  size_t count = 0;
  for (const Summary& summary : summaries) {
    const bool stays =
        !has_expired(summary) && count < kMostCacheEntries && summary.bytes <= bound - bytes;
    if (!stays) {
      remove(summary.name);
      continue;
    }
    bytes += summary.bytes;
    ++count;
  }
  return true;
}

void CacheStore::add(const std::string& key, const std::string& variant, Summary summary,
                     const std::function<void(const std::string&)>& fill) const {
  const std::string name = concat(key, "-", variant);
  std::optional<ClaimedFolder> draft;
  try {
    if (!remove(name) || !make_room(summary.bytes)) return;
    const std::string& folder = draft.emplace(claim_folder(path_)).path;
    fill(folder);
    summary.made = time(nullptr);
    Archive archive;
    transfer_summary(archive, summary);
    AtomicFile(folder + kSummaryFile).commit(archive.text());
    check(rename(folder.c_str(), path_in(path_, name).c_str()), "add to the cache");
    draft.reset();
    make_room(0);  // others may have added theirs meanwhile
  } catch (const SystemError&) {
    // Another run was faster, or the disk is full. The verdict does not depend on either.
    if (draft) remove_leftover(draft->path);
  }
}

size_t CacheStore::clear() const {
  sweep_abandoned(path_, remove_leftover);
  return std::ranges::count_if(list(), [&](const Summary& one) { return !remove(one.name); });
}

}  // namespace cordon::verify
