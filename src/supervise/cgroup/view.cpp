#include "supervise/cgroup/view.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "supervise/cgroup/folder.hpp"

namespace cordon {
namespace {

constexpr const char* kV2Place = "/sys/fs/cgroup";

// The contents of limit files, by name.
using Files = std::map<std::string, std::string>;

Limit tighter(const Limit& a, const Limit& b) { return a && b ? std::min(a, b) : a ? a : b; }

class View {
 public:
  View(const Cgroup* cgroup, const OuterLimits& outer)
      : run_(cgroup ? cgroup->applied() : Limits()),
        memory_(tighter(run_.memory, outer.memory_max)),
        millicpus_(tighter(run_.millicpus, outer.millicpus)),
        memory_high_(outer.memory_high) {
    if (!cgroup) return;
    for (const Rule& rule : cgroup->view()) shown_[rule.target] = std::get<Show>(rule.action);
  }

  std::vector<Rule> rules() && {
    if (own_.contains("memory") || own_.contains("cpu")) {
      add_v1();
    } else if (own_.contains("")) {
      add_v2(own_.at(""));
    }
    for (auto& [target, bind] : shown_) rules_.push_back({target, std::move(bind), true});
    return std::move(rules_);
  }

 private:
  // The run's cgroup, or else the caller's, which the command then stays in.
  std::string folder_at(const std::string& target, const OwnCgroup& own) const {
    const auto found = shown_.find(target);
    return found != shown_.end() && found->second.is_folder ? found->second.source : own.folder;
  }

  void show(const std::string& folder, const std::string& target, const Files& files) {
    shown_[target] = Show{folder};
    for (const auto& [name, value] : files) {
      const auto real = read_if_regular(join_path(folder, name));
      if (real && trim(*real) != value) {
        rules_.push_back({join_path(target, name), Generate{value + "\n"}, true});
      }
    }
  }

  void add_v1() {
    const auto add = [&](const char* controller, const Files& files) {
      const auto own = own_.find(controller);
      if (own == own_.end()) return;
      show(folder_at(own->second.mount, own->second), own->second.mount, files);
    };
    if (memory_) add("memory", {{"memory.limit_in_bytes", concat(*memory_)}});
    if (millicpus_) {
      add("cpu", {{"cpu.cfs_quota_us", concat(cpu_quota_us(*millicpus_))},
                  {"cpu.cfs_period_us", concat(kCpuPeriodUs)}});
    }
    list_v1_mounts(own_, shown_);
  }

  void add_v2(const OwnCgroup& own) {
    Files files;
    if (memory_) files["memory.max"] = concat(*memory_);
    if (memory_high_) files["memory.high"] = concat(*memory_high_);
    if (millicpus_) files["cpu.max"] = concat(cpu_quota_us(*millicpus_), " ", kCpuPeriodUs);
    if (run_.pids) files["pids.max"] = concat(*run_.pids);
    // A cgroup has a controller's files only if its parent hands that controller down.
    std::string folder = folder_at(kV2Place, own);
    const auto is_there = [&](const auto& file) {
      return path_exists(join_path(folder, file.first));
    };
    while (!std::all_of(files.begin(), files.end(), is_there)) {
      if (folder == own.mount || !is_within(folder, own.mount)) return;
      folder = std::string(parent_path(folder));
    }
    show(folder, kV2Place, files);
  }

  const Limits run_;
  const Limit memory_, millicpus_, memory_high_;
  const OwnCgroups own_ = own_cgroups();
  std::map<std::string, Show> shown_;  // by target
  std::vector<Rule> rules_;
};

}  // namespace

std::vector<Rule> view_cgroups(const Cgroup* cgroup, const OuterLimits& outer) {
  if (outer.any()) return View(cgroup, outer).rules();
  return cgroup ? cgroup->view() : std::vector<Rule>();
}

}  // namespace cordon
