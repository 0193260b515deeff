#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/scratch.hpp"
#include "supervise/cgroup.hpp"

// What cgroup v1 and v2 have in common.
namespace cordon {

// A cgroup of ours in one hierarchy.
class CgroupFolder {
 public:
  explicit CgroupFolder(const std::string& parent) : folder_(claim_folder(parent, 0755)) {}
  CgroupFolder(const CgroupFolder&) = delete;
  CgroupFolder& operator=(const CgroupFolder&) = delete;
  ~CgroupFolder();

  int fd() const { return folder_.lock.get(); }
  const std::string& path() const { return folder_.path; }
  bool has(const std::string& file) const;
  void write(const std::string& file, std::string_view value) const;
  // The number after `key`, or the first word if `key` is empty.
  std::optional<uint64_t> number(const std::string& file, std::string_view key = {}) const;

 private:
  ClaimedFolder folder_;
};

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key);
void remove_cgroup(const std::string& path);
bool host_has_swap();

inline constexpr uint64_t kCpuPeriodUs = 100'000;
inline uint64_t cpu_quota_us(uint64_t millicpus) { return millicpus * kCpuPeriodUs / 1000; }

// The caller's own cgroup folder for each v1 controller, and under "" for v2.
using OwnCgroups = std::map<std::string, std::string, std::less<>>;
OwnCgroups own_cgroups();

// The controllers that the limits need, by their v1 names.
Strings v1_controllers(const Limits& limits);

std::unique_ptr<Cgroup> make_cgroup_v1(const Limits& limits, const OwnCgroups& parents);
std::unique_ptr<Cgroup> make_cgroup_v2(const Limits& limits, const std::string& parent);
// Whether `parent` has the controllers that the limits need and hands them to its children.
bool prepare_v2_parent(const Limits& limits, const std::string& parent);

}  // namespace cordon
