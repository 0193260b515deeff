#include "backend/native/native.hpp"
#include "runner/features.hpp"

namespace cordon {

void begin_features(const RunRequest& request, const Job& job, RunOptions& options) {
  if (!is_plain(request, job.policy)) throw NeedsHelper{};
  // A ceiling has yet to allow that parent.
  if (options.last_in_process && options.cgroup_parent.empty())
    options.head_start = start_ahead(job);
}

Features assemble_features(const RunRequest&, const Policy&, HostFacts&, RunOptions&) {
  return {std::make_unique<NativeBackend>()};
}

}  // namespace cordon
