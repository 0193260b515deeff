#pragma once

#include <linux/seccomp.h>

#include "base/process.hpp"
#include "confine/deputy.hpp"
#include "plan/seccomp/filter.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// The supervisor's side of confine/deputy.hpp. The first call that needs the deputy starts it.
class DeputyLink {
 public:
  DeputyLink(const Plan& plan, std::span<const sock_filter> filter, CgroupEntry cgroup);
  DeputyLink(const DeputyLink&) = delete;
  DeputyLink& operator=(const DeputyLink&) = delete;
  ~DeputyLink() { stop(); }

  bool wants(const seccomp_data& call) const;
  // For a call that it wants. False if the filter's own answer is to stand.
  bool take(const WatchedCall& call);
  void stop();

 private:
  Fd read_socket_call(const WatchedCall& call, int process, Errand& errand) const;
  void start(int process, int listener);

  const Plan& plan_;
  const std::span<const sock_filter> filter_;
  const FilterProgram wanted_;
  const CgroupEntry cgroup_;
  Process deputy_;
  Fd channel_;
};

}  // namespace cordon
