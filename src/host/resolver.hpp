#pragma once

#include <sys/stat.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "policy/policy.hpp"

namespace cordon {

struct Link {
  std::string path, target;
};

// A path on the host, and how it was reached.
struct HostPath {
  std::string real;         // free of symlinks; for a missing path, where it would be
  std::vector<Link> links;  // the symlinks followed on the way
  int error = 0;            // why it cannot be found
  mode_t mode = 0;
  Identity owner;
  dev_t device = 0;

  bool exists() const { return error == 0; }
  bool is_folder() const { return exists() && S_ISDIR(mode); }
  bool is_file() const { return exists() && S_ISREG(mode); }
  // Whether a symlink in `folder`, whose contents are untrusted, led out of it.
  bool escapes(std::string_view folder) const;
};

// Resolves absolute paths. It remembers each answer, so a path costs one lstat however deep it is,
// and all the facts of one run agree with each other.
class Resolver {
 public:
  const HostPath& resolve(const std::string& path) { return resolve(path, 0); }
  const HostPath& resolve(std::string_view folder, std::string_view name);

 private:
  const HostPath& resolve(const std::string& path, int depth);
  HostPath step(const HostPath& folder, std::string_view name, int depth);

  std::unordered_map<std::string, HostPath> known_;
};

}  // namespace cordon
