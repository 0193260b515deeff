#include "confine/identity.hpp"

#include <grp.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {
namespace {

using Capabilities = std::unique_ptr<_cap_struct, int (*)(void*)>;

// Everyone else keeps their id, or their files could not be written even where the modes allow.
std::string lending_map(uint32_t owner, uint32_t mapped_to) {
  const auto [low, high] = std::minmax(owner, mapped_to);
  std::string map = concat(owner, " ", mapped_to, " 1\n");
  if (low > 0) map += concat("0 0 ", low, "\n");
  if (high - low > 1) map += concat(low + 1, " ", low + 1, " ", high - low - 1, "\n");
  return map;
}

int open_own_process(void* descriptor) {
  *static_cast<int*>(descriptor) = open("/proc/self", O_PATH | O_CLOEXEC);
  return 0;
}

}  // namespace

void write_id_maps(int process, Identity inside, Identity outside) {
  write_existing("setgroups", "deny", process);
  write_existing("uid_map", concat(inside.uid, " ", outside.uid, " 1"), process);
  write_existing("gid_map", concat(inside.gid, " ", outside.gid, " 1"), process);
}

void write_lending_maps(int process, Identity owner, Identity mapped_to) {
  write_existing("setgroups", "deny", process);
  write_existing("uid_map", lending_map(owner.uid, mapped_to.uid), process);
  write_existing("gid_map", lending_map(owner.gid, mapped_to.gid), process);
}

Fd make_id_mapping(Identity owner, Identity mapped_to) {
  // The child only has to exist: its namespace can be mapped and opened until it is reaped.
  alignas(16) std::array<char, 8192> stack;
  int descriptor = -1;
  const pid_t child =
      check(clone(open_own_process, stack.data() + stack.size(),
                  CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES, &descriptor),
            "make a user namespace");
  const Fd process(check(descriptor, "open", "/proc/self"));
  write_lending_maps(process.get(), owner, mapped_to);
  Fd mapping = open_file("ns/user", O_RDONLY, 0, process.get());
  check(waitpid(child, nullptr, __WALL), "reap a child");
  return mapping;
}

void make_files_as(Identity id, bool keep_powers) {
  setfsgid(id.gid);
  setfsuid(id.uid);
  // These calls report no error; a second call tells what the first did.
  if (setfsuid(-1) != static_cast<int>(id.uid) || setfsgid(-1) != static_cast<int>(id.gid)) {
    throw SystemError("change the file system uid", EPERM);
  }
  constexpr std::array<cap_value_t, 3> kPowers{CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_FOWNER};
  const Capabilities held(cap_get_proc(), cap_free);
  if (!held || cap_fill(held.get(), CAP_EFFECTIVE, CAP_PERMITTED) < 0 ||
      (!keep_powers &&
       cap_set_flag(held.get(), CAP_EFFECTIVE, kPowers.size(), kPowers.data(), CAP_CLEAR) < 0) ||
      cap_set_proc(held.get()) < 0) {
    throw_errno("change the capabilities");
  }
}

void leave_groups(Identity kept) {
  constexpr gid_t kUnmapped = 65534;
  std::vector<gid_t> groups(check(getgroups(0, nullptr), "list root's groups"));
  if (groups.empty() || setgroups(0, nullptr) == 0) return;
  check(getgroups(static_cast<int>(groups.size()), groups.data()), "list root's groups");
  std::erase(groups, kept.gid);
  std::erase(groups, kUnmapped);
  if (!groups.empty()) throw SystemError("leave root's groups", EPERM);
}

void become(Identity id) {
  check(setresgid(id.gid, id.gid, id.gid), "change the gid");
  check(setresuid(id.uid, id.uid, id.uid), "change the uid");
}

void forbid_new_privileges() {
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  // The kernel answers EINVAL past its last capability.
  cap_value_t capability = 0;
  while (cap_drop_bound(capability) == 0) ++capability;
  if (errno != EINVAL || capability <= CAP_CHECKPOINT_RESTORE) throw_errno("drop a capability");
}

void drop_capabilities() {
  const Capabilities none(cap_init(), cap_free);
  if (!none || cap_set_proc(none.get()) < 0) throw_errno("drop the capabilities");
}

void keep_only_the_power_to_kill() {
  const Capabilities kept(cap_init(), cap_free);
  constexpr cap_value_t kKill = CAP_KILL;
  if (!kept || cap_set_flag(kept.get(), CAP_PERMITTED, 1, &kKill, CAP_SET) < 0 ||
      cap_fill(kept.get(), CAP_EFFECTIVE, CAP_PERMITTED) < 0 || cap_set_proc(kept.get()) < 0) {
    throw_errno("drop the capabilities");
  }
}

}  // namespace cordon
