#include "host/kernel.hpp"

#include <linux/landlock.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/syscall.h>

#include <memory>

#include "base/file.hpp"
#include "base/program.hpp"
#include "host/mounts.hpp"

namespace cordon {
namespace {

void find_proc_secrets(Resolver& resolver, const HostPath& entry, std::vector<HostPath>& secrets) {
  // The sandbox's own network namespace has a /proc/sys/net of its own.
  if (!entry.exists() || !entry.links.empty() || entry.real == "/proc/sys/net") return;
  if ((entry.mode & S_IROTH) == 0) return secrets.push_back(entry);
  if (!entry.is_folder()) return;
  for (const auto& name : list_folder(entry.real)) {
    find_proc_secrets(resolver, resolver.resolve(entry.real, name), secrets);
  }
}

std::string apparmor_fix() try {
  return "load Cordon's: sudo " + shell_quote(libexec_program("allow-namespaces"));
} catch (const Refusal&) {
  return concat("install Cordon and its profile, or write one with the rule 'userns,' for ",
                own_program());
}

// The kernel calls these two flags together invalid before it looks at any permission, so another
// answer comes from a filter. A container on a host with AppArmor would otherwise blame that.
bool filter_refuses_namespaces() {
  return syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0) < 0 && errno != EINVAL;
}

Refusal why_no_user_namespace(int error) {
  if (filter_refuses_namespaces()) {
    return {"a seccomp filter, as in a container or a sandbox, refuses namespaces",
            "start the container with --security-opt seccomp=unconfined --security-opt "
            "systempaths=unconfined, or the outer cordon with --nested"};
  }
  if (read_trimmed("/proc/sys", "user/max_user_namespaces") == "0") {
    return {"user namespaces are switched off by the sysctl user.max_user_namespaces",
            "run: sudo sysctl -w user.max_user_namespaces=15000"};
  }
  if (error == ENOSPC) {
    return {"this user has as many namespaces as the kernel allows",
            "end other sandboxes, or raise the sysctls user.max_*_namespaces"};
  }
  if (read_trimmed("/proc/sys", "kernel/unprivileged_userns_clone") == "0") {
    return {"user namespaces are switched off by the sysctl kernel.unprivileged_userns_clone",
            "run: sudo sysctl -w kernel.unprivileged_userns_clone=1"};
  }
  const std::string profile = read_trimmed("/proc/self/attr/apparmor", "current");
  if (profile.starts_with("docker-default") || profile.starts_with("containers-default")) {
    return {"the container's AppArmor profile refuses what a sandbox needs",
            "start the container with --security-opt apparmor=unconfined"};
  }
  if (profile.ends_with("(enforce)") ||
      read_trimmed("/proc/sys", "kernel/apparmor_restrict_unprivileged_userns") == "1") {
    return {"AppArmor restricts user namespaces to programs with a profile", apparmor_fix()};
  }
  return {concat("cannot make a user namespace: ", error_text(error)),
          "run outside any chroot, on a kernel with CONFIG_USER_NS"};
}

}  // namespace

int landlock_abi() {
  static const long abi =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return static_cast<int>(std::max(abi, 0L));
}

bool holds_capability(int capability) {
  const std::unique_ptr<_cap_struct, int (*)(void*)> held(cap_get_proc(), cap_free);
  cap_flag_value_t value = CAP_CLEAR;
  return held && cap_get_flag(held.get(), capability, CAP_EFFECTIVE, &value) == 0 &&
         value == CAP_SET;
}

Refusal user_namespace_refusal(int error) {
  const Refusal refusal = why_no_user_namespace(error);
  return {refusal.what(), refusal.fix() + kOrLandlock};
}

RootExposure find_root_exposure() {
  RootExposure exposure;
  Resolver resolver;
  for (const auto& mount : host_mounts()) {
    // Looking at an automount point would mount it.
    if (mount.path == "/" || mount.type == "autofs") continue;
    const HostPath& path = resolver.resolve(mount.path);
    if (path.exists()) exposure.mounts.push_back(path);
  }
  for (const auto& name : list_folder("/proc")) {
    if (parse_unsigned(name)) continue;
    const HostPath& entry = resolver.resolve("/proc", name);
    if (!entry.exists() || !entry.links.empty()) continue;
    exposure.proc_entries.push_back(entry);
    find_proc_secrets(resolver, entry, exposure.proc_secrets);
  }
  return exposure;
}

bool holds_sys_admin() { return holds_capability(CAP_SYS_ADMIN); }

}  // namespace cordon
