#pragma once

#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "policy/ceiling.hpp"

namespace cordon {

// Reads a ceiling, with all that it extends. `path` is absolute. Its `extends` then lists the
// files that were looked for.
Ceiling load_ceiling(const std::string& path);

// The ceilings over one run: /etc/cordon/ceiling.json, if there is one, and those given.
class Ceilings {
 public:
  explicit Ceilings(std::vector<Ceiling> given);

  bool empty() const { return ceilings_.empty(); }
  // Before the policy is resolved: adds what always applies.
  Policy impose(const Policy& request, const Caller& caller) const;
  // Once its paths are open: refuses what is beyond a ceiling, and drops such toolchains.
  void enforce(const Policy& resolved, const RunOptions& options, HostFacts& facts,
               Resolver& resolver) const;
  // A request's policy on top of what it extends. It may name only regular files, and under a
  // ceiling only those that it could have been granted, on top of `base`.
  Policy expand_request(Policy request, const Policy& base, const PolicySearch& search) const;
  // Whether a run may be given this variable of the host as a secret.
  bool allow_secret(const std::string& host_name) const;

 private:
  void require_readable(const std::string& file, const Policy& base) const;

  std::vector<Ceiling> ceilings_;
};

}  // namespace cordon
