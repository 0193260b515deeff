#include "backend/container/guards.hpp"

#include <sys/epoll.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "confine/pidfd.hpp"
#include "host/mounts.hpp"
#include "plan/guards.hpp"

namespace cordon {
namespace {

class GuardWatch : public Extension {
 public:
  explicit GuardWatch(Strings guards) : guards_(std::move(guards)) {}

  void attach(const BuiltSandbox& sandbox) override {
    table_ = open_file(concat("/proc/", pid_in_proc(sandbox.pidfd), "/mountinfo"), O_RDONLY);
    changes_ = Fd(check(epoll_create1(EPOLL_CLOEXEC), "watch the mounts"));
    epoll_event change{EPOLLPRI};
    check(epoll_ctl(changes_.get(), EPOLL_CTL_ADD, table_.get(), &change), "watch the mounts");
    const auto present = mount_points();
    // A path that had gone before the container started got no mount.
    std::erase_if(guards_, [&](const auto& guard) { return !present.contains(guard); });
  }

  int descriptor() const override { return changes_.get(); }

  void on_ready() override {
    if (const auto loss = find_loss(); !loss.empty()) throw std::runtime_error(loss);
  }

  // A rename moves a mount and causes no event, so this looks once more.
  void finish(Receipt& receipt) override {
    if (!table_) return;
    if (auto loss = find_loss(); !loss.empty()) receipt.outcome = BackendFailed{std::move(loss)};
  }

 private:
  std::set<std::string> mount_points() const {
    check(lseek(table_.get(), 0, SEEK_SET), "read the sandbox's mounts");
    std::set<std::string> paths;
    for (auto& mount : parse_mountinfo(read_all(table_.get(), SIZE_MAX))) {
      paths.insert(std::move(mount.path));
    }
    return paths;
  }

  std::string find_loss() const {
    const auto present = mount_points();
    for (const auto& guard : guards_) {
      if (present.contains(guard)) continue;
      return concat(
          quote(guard),
          " was moved or replaced during the run, and an engine cannot put its guard back; "
          "check it, and leave it alone while a run lasts, or use --backend native");
    }
    return "";
  }

  Strings guards_;
  Fd table_, changes_;
};

}  // namespace

std::unique_ptr<Extension> make_guard_watch(const Plan& plan, const HostFacts& facts) {
  Strings targets;
  const GuardList list(plan, facts);
  for (const Guard& guard : list.guards()) targets.push_back(guard.place.target);
  return targets.empty() ? nullptr : std::make_unique<GuardWatch>(std::move(targets));
}

}  // namespace cordon
