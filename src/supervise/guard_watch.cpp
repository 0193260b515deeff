#include "supervise/guard_watch.hpp"

#include <sys/epoll.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/pidfd.hpp"
#include "host/mounts.hpp"

namespace cordon {
namespace {

class GuardWatch : public Companion {
 public:
  void amend(Plan& plan) override {
    guards_.clear();
    for (const auto& [target, action, optional] : plan.steps) {
      // The generated files of /etc hide nothing, and resolv.conf is replaced all the time.
      const bool cleans = std::holds_alternative<Text>(action) && !is_system_path(target);
      if (cleans || std::holds_alternative<Mask>(action) ||
          std::holds_alternative<Rebind>(action)) {
        guards_.push_back(target);
      }
    }
  }

  void attach(const BuiltSandbox& sandbox) override {
    table_ = open_file(concat("/proc/", pid_in_proc(sandbox.pidfd), "/mountinfo"), O_RDONLY);
    changes_ = Fd(check(epoll_create1(EPOLL_CLOEXEC), "watch the mounts"));
    epoll_event change{EPOLLPRI};
    check(epoll_ctl(changes_.get(), EPOLL_CTL_ADD, table_.get(), &change), "watch the mounts");
    const auto present = mount_points();
    std::erase_if(guards_, [&](const auto& guard) {
      return !present.contains(guard) && skipped_.insert(guard).second;
    });
  }

  int descriptor() const override { return changes_.get(); }

  void on_ready() override {
    if (const auto loss = find_loss(); !loss.empty()) throw std::runtime_error(loss);
  }

  // A rename moves a mount with no signal.
  void finish(Receipt& receipt) override {
    if (!table_) return;
    // A path that had gone by the time of its step got no mask.
    std::erase_if(receipt.enforced.masks,
                  [&](const auto& mask) { return skipped_.contains(mask); });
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
      return concat(quote(guard),
                    " was moved or replaced during the run, which left it unguarded; "
                    "check it, and leave it alone while a run lasts");
    }
    return "";
  }

  Strings guards_;
  std::set<std::string> skipped_;
  Fd table_, changes_;
};

bool shows_credential(const HostFacts& facts) {
  std::set<std::string_view> shown;
  if (facts.workspace) shown.insert(facts.workspace->real);
  for (const auto& grant : facts.grants) shown.insert(grant.source.real);
  for (const auto& credential : facts.credentials) {
    for (std::string_view path = credential.real; path != "/";) {
      if (shown.contains(path = parent_path(path))) return true;
    }
  }
  return false;
}

}  // namespace

std::unique_ptr<Companion> make_guard_watch(const Policy& policy, const HostFacts& facts) {
  const bool has_guards = !facts.hidden.empty() || !facts.git.cleaned.empty() ||
                          policy.workspace.git == GitAccess::kWrite ||
                          policy.syscalls.nested.value_or(false) || shows_credential(facts);
  return has_guards ? std::make_unique<GuardWatch>() : nullptr;
}

}  // namespace cordon
