#pragma once

#include <optional>
#include <string>

#include "verify/cache/store.hpp"
#include "verify/suite.hpp"

namespace cordon::verify {

// The cache, as one verification may use it. man cordon-cache has the rules.
struct Cache {
  CacheStore store;
  std::string surroundings;  // a digest of all that stages can read, apart from the tree
  bool keeps_files = false;  // and not only the base's results
  bool may_restore = true;   // otherwise it is only written

  // Returns the key for what these stages make. `origin` says whose run may have made it.
  std::string key(const Checks& checks, const std::vector<Stage>& stages,
                  std::string_view origin) const;
};

// Returns nothing where there is nothing to keep, or where no key can cover the stages' inputs.
std::optional<Cache> open_cache(const VerifyJob& job);

// Tells whether the setup may take longer to run than to restore.
bool installs_anything(const Checks& checks);

// Tells whether the stages or any of `files` name a variable that lists the changed files. What
// such a run makes belongs to one change, whichever tree it ran on.
bool names_changed_files(const std::vector<Stage>& stages, const Tree& tree, const Paths& files);

}  // namespace cordon::verify
