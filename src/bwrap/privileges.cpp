#include "bwrap/privileges.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>

#include "base/file.hpp"
#include "bwrap/failure.hpp"
#include "confine/identity.hpp"

namespace cordon::bwrap {
namespace {

struct Sets {
  uint64_t effective, permitted, inheritable;
};

Sets held_sets() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> halves{};
  must(syscall(SYS_capget, &header, halves.data()), "capget failed");
  const auto& [low, high] = halves;
  return {uint64_t{high.effective} << 32 | low.effective,
          uint64_t{high.permitted} << 32 | low.permitted,
          uint64_t{high.inheritable} << 32 | low.inheritable};
}

void hold(const Sets& sets) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto half = [&](int shift) {
    return __user_cap_data_struct{static_cast<uint32_t>(sets.effective >> shift),
                                  static_cast<uint32_t>(sets.permitted >> shift),
                                  static_cast<uint32_t>(sets.inheritable >> shift)};
  };
  const std::array halves{half(0), half(32)};
  must(syscall(SYS_capset, &header, halves.data()), "capset failed");
}

void bound_to(uint64_t kept) {
  for (int capability = 0; capability < 64; ++capability) {
    if ((kept >> capability & 1) != 0 || prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0) continue;
    if (errno == EINVAL) return;  // past the kernel's last one
    throw Failure(concat("Dropping capability ", capability, " from bounds"), errno);
  }
}

void map_ids(int proc, Identity inside, Identity outside) {
  must_do("setting up uid map",
          [&] { write_id_maps(open_file("self", O_PATH, 0, proc).get(), inside, outside); });
}

}  // namespace

uint64_t default_capabilities() { return getuid() == 0 ? held_sets().effective : 0; }

Privileges::Privileges(const Request& request)
    : request_(request),
      caller_{getuid(), getgid()},
      wanted_{request.uid.value_or(caller_.uid), request.gid.value_or(caller_.gid)},
      capabilities_(request.capabilities.value_or(default_capabilities())) {}

// With --dev, bubblewrap builds as uid 0 and nests a second namespace, which --userns2 can name.
Identity Privileges::during_setup() const {
  const bool has_dev = std::ranges::count(request_.operations, kDev, &Operation::kind) > 0;
  return has_dev ? Identity{0, 0} : wanted_;
}

void Privileges::before_setup(int proc) const {
  if (request_.userns) switch_ids();
  if (request_.unshares(CLONE_NEWUSER) && !request_.userns_block_fd) {
    map_ids(proc, during_setup(), caller_);
  }
}

void Privileges::switch_ids() const {
  must(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0), "prctl(PR_SET_KEEPCAPS) failed");
  const Sets before = held_sets();
  if (wanted_.uid != caller_.uid) {
    must(setuid(wanted_.uid), concat("unable to switch to uid ", wanted_.uid));
  }
  hold(before);
  if (wanted_.gid != caller_.gid) {
    must(setgid(wanted_.gid), concat("unable to switch to gid ", wanted_.gid));
  }
  prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);  // a new uid gave /proc/self to root
}

void Privileges::after_setup(int proc) const {
  if (request_.userns2) must(setns(*request_.userns2, CLONE_NEWUSER), "Setting userns2 failed");
  const bool is_mapped_here = request_.unshares(CLONE_NEWUSER) && !request_.userns_block_fd;
  if (is_mapped_here && (during_setup() != wanted_ || request_.disable_userns)) {
    // The namespace that is made next is the only one allowed, and cannot raise the limit.
    if (request_.disable_userns) {
      must_do("cannot open /proc/sys/user/max_user_namespaces",
              [&] { write_existing("sys/user/max_user_namespaces", "1", proc); });
    }
    must(::unshare(CLONE_NEWUSER), "unshare user ns");
    map_ids(proc, wanted_, during_setup());
  }
  if ((request_.disable_userns || request_.assert_userns_disabled) &&
      ::unshare(CLONE_NEWUSER) == 0) {
    throw Failure("creation of new user namespaces was not disabled as requested");
  }
}

void Privileges::keep_only_the_commands() const {
  const bool in_callers_namespace = !request_.unshares(CLONE_NEWUSER) && !request_.userns;
  // As in bubblewrap, --userns2 starts the bounding set afresh. No execve can gain from it.
  if (!in_callers_namespace && !request_.userns2) bound_to(capabilities_);
  if (caller_.uid == 0 && !request_.capabilities) return;
  const uint64_t permitted = held_sets().permitted;
  const bool asks_for_more = (capabilities_ & ~permitted) != 0;
  const uint64_t kept = capabilities_ & permitted;
  if (in_callers_namespace && asks_for_more && kept == permitted) return;
  hold({kept, kept, kept});
  for (int capability = 0; capability < 64; ++capability) {
    if ((kept >> capability & 1) == 0) continue;
    must(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0),
         "Adding ambient capability");
  }
}

}  // namespace cordon::bwrap
