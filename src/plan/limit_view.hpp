#pragma once

#include "plan/plan.hpp"

namespace cordon {

// Shows the limits to programs inside, so that they do not size themselves for the host.
// This enforces nothing: the cgroup does.
struct LimitView {
  std::vector<int> cpus;           // empty without --cpus
  std::optional<uint64_t> memory;  // bytes
  std::vector<Rule> cgroup;        // where Rust, Node and the JVM look
  uint64_t private_bytes = 0;      // as in Plan
};

std::vector<Rule> plan_limit_view(const LimitView& view, bool nested);

}  // namespace cordon
