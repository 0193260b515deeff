#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "supervise/cgroup/cgroup.hpp"

// What cgroup v1 and v2 have in common.
namespace cordon {

inline constexpr const char* kCgroupMount = "/sys/fs/cgroup";
inline constexpr const char* kInner = "command";  // see CgroupFolder::add_inner()

// Returns the number after `key`, or the first word if `key` is empty.
std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key);

// A cgroup of ours in one hierarchy.
class CgroupFolder {
 public:
  explicit CgroupFolder(const std::string& parent);
  // This is someone else's cgroup, which is only read.
  struct Adopted {
    std::string path;
  };
  explicit CgroupFolder(const Adopted& adopted);
  ~CgroupFolder();

  // Gives the command a child with the same limits. It can lift those, but cannot name this one.
  void add_inner();

  int fd() const { return folder_.lock.get(); }
  const std::string& path() const { return folder_.path; }
  // The command goes into the leaf.
  int leaf_fd() const { return inner_ ? inner_.get() : fd(); }
  std::string leaf_path() const;

  // Whether the kernel has this file to limit swap. If it has not, it refuses a host with swap.
  bool can_limit_swap(const std::string& file) const;
  void set_limit(const std::string& file, std::string_view value) const;
  // Returns "" if there is no such file.
  std::string text(const std::string& file) const;
  std::optional<uint64_t> number(const std::string& file, std::string_view key = {}) const {
    return keyed_number(text(file), key);
  }
  // Whether this counter has moved, here or beneath.
  std::optional<bool> counted(const std::string& file, std::string_view key) const;

 private:
  ClaimedFolder folder_;
  Fd inner_;
  bool is_ours_ = true;
};

// Removes it with the cgroups beneath it. That fails while it has a process.
bool remove_cgroup(const std::string& path);
// Returns `folder` and each cgroup above it, up to `mount`.
Strings cgroups_upward(std::string folder, const std::string& mount);

inline uint64_t host_memory() { return uint64_t{1} * sysconf(_SC_PHYS_PAGES) * getpagesize(); }

inline void tighten(Limit& limit, const Limit& other) {
  if (other) limit = std::min(limit.value_or(kNoLimit), *other);
}

inline constexpr uint64_t kCpuPeriodUs = 100'000;
inline uint64_t cpu_quota_us(uint64_t millicpus) { return millicpus * kCpuPeriodUs / 1000; }
inline Limit millicpus_of(std::optional<uint64_t> quota, std::optional<uint64_t> period) {
  return quota && period.value_or(0) > 0 ? Limit(*quota * 1000 / period.value_or(1)) : Limit();
}
// Reads the text of cpu.max.
Limit millicpus_in(std::string_view text);

OwnCgroups own_cgroups(const std::string& process = "self");

inline constexpr std::array kV1Controllers{"memory", "cpu", "pids", "cpuacct"};
// Returns the controllers that the limits need, by their v1 names.
Strings v1_controllers(const Limits& limits);
bool uses_v1(const Strings& controllers, const OwnCgroups& own);
// The JVM ignores every limit unless four v1 hierarchies are in the mount table. One file of each
// that `shown` lacks puts it there, and shows nothing of the caller's other work.
void list_v1_mounts(const OwnCgroups& own, std::map<std::string, Show>& shown);
// Gives a new cgroup v2 the limits of `own` that do not bind it yet, or refuses.
void inherit_limits(const OwnCgroup& own, const std::string& folder);

// Makes the cgroup wherever this host allows, or refuses with the commands that would allow it.
std::unique_ptr<Cgroup> place_cgroup(const Limits& limits, const std::string& parent, bool nested);
std::unique_ptr<Cgroup> place_cgroup_beneath(const OwnCgroups& outer, const Limits& limits,
                                             bool nested);
std::unique_ptr<Cgroup> make_cgroup_v1(const Limits& limits, const OwnCgroups& own, bool nested);
std::unique_ptr<Cgroup> make_cgroup_v2(const Limits& limits, const std::string& parent,
                                       const OwnCgroups& own, bool nested);
// These return null if a memory limit leaves the way to swap open.
std::unique_ptr<Cgroup> adopt_cgroup_v1(const Limits& limits, const OwnCgroups& theirs);
std::unique_ptr<Cgroup> adopt_cgroup_v2(const Limits& limits, const std::string& folder);

}  // namespace cordon
