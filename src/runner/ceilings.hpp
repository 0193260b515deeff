#pragma once

#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "policy/ceiling.hpp"

namespace cordon {

// Reads a ceiling, with all that it extends. `path` is absolute. Its `extends` then lists the
// files that were looked for.
Ceiling load_ceiling(const std::string& path);

// A run is under /etc/cordon/ceiling.json, if that exists, and under the ceilings it was given.
class Ceilings {
 public:
  explicit Ceilings(std::vector<Ceiling> given);

  bool empty() const { return ceilings_.empty(); }
  // Adds the ceilings' own restrictions to a policy that is not yet resolved.
  Policy impose(const Policy& request, const Caller& caller) const;
  // Refuses a resolved policy that exceeds a ceiling, and drops the toolchains that do.
  void enforce(const Policy& resolved, const RunOptions& options, HostFacts& facts,
               Resolver& resolver) const;
  // Merges a request's policy with the files that it extends. They must be regular files, and
  // under a ceiling they must be ones that could have been granted on top of `base`.
  Policy expand_request(Policy request, const Policy& base, const PolicySearch& search) const;
  // Tells whether a run may be given this variable of the host as a secret.
  bool allow_secret(const std::string& host_name) const;
  bool allow_writable_root() const;

 private:
  void require_readable(const std::string& file, const Policy& base) const;

  std::vector<Ceiling> ceilings_;
};

}  // namespace cordon
