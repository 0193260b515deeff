#pragma once

#include <functional>
#include <string>

#include "verify/cache/cache.hpp"
#include "workspace/archive.hpp"

namespace cordon::verify {

// Says what the stages that left some files had to go by.
struct StageInputs {
  Paths used;              // of the tree, as UseWatch tells; "" is its top
  bool all_names = false;  // they may also have asked whether any other path exists
  // Returns a digest of all that such stages would find in `tree`.
  std::string digest_in(const Tree& tree) const;
};

// Describes a cache entry that holds the files which the first stages of a suite left.
struct KeptFiles {
  StageInputs inputs;  // of the stages that need not run again
  std::string inputs_digest;
  // These three are for a build, which does run again, and goes by the times of files.
  Paths compiled;
  TextByPath digests, times;  // of each path in the tree

  // These are filled in by keep_files().
  Paths removed;
  std::string dependency_places;  // set if installed dependencies were written to
  std::string sizes_digest;

  void transfer(Archive& archive);
};

// Adds to the cache what the stages have written so far. If `only` is set, it picks the paths, as
// they are beneath SuiteFiles::folder().
struct KeepRequest {
  std::string key, kind;
  KeptFiles description;
  std::function<bool(std::string_view path)> only;
};
void keep_files(const Cache& cache, const VerifyJob& job, SuiteFiles& files, KeepRequest request);

// Puts the first entry of this key that `suits` accepts into `files`, and returns its description.
std::optional<KeptFiles> restore_files(const Cache& cache, const VerifyJob& job, SuiteFiles& files,
                                       const std::string& key,
                                       const std::function<bool(const KeptFiles&)>& suits);

}  // namespace cordon::verify
