#include <sys/prctl.h>

#include <csignal>

#include "base/error.hpp"
#include "confine/lockdown.hpp"
#include "supervise/forked_child.hpp"

namespace cordon {

void part_from_parent(const std::vector<int>& kept) {
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a process to its parent");
  close_all_but(kept);
}

}  // namespace cordon
