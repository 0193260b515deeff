#pragma once

#include <sys/stat.h>

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/path_set.hpp"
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
  bool passes_link_in(std::string_view folder) const;
  // Whether a symlink in `folder`, whose contents are untrusted, led out of it.
  bool escapes(std::string_view folder) const;
};

inline bool is_within_any(std::string_view path, const std::vector<HostPath>& folders) {
  return std::ranges::any_of(folders, [&](auto& folder) { return is_within(path, folder.real); });
}

// Resolves absolute paths. It remembers each answer, so a path costs one lstat however deep it is,
// and all the facts of one run agree with each other.
class Resolver {
 public:
  const HostPath& resolve(const std::string& path);
  const HostPath& resolve(std::string_view folder, std::string_view name);

  // Expands each "*" at the end of a name, which stands for any rest of that name.
  Strings matches(const std::string& pattern);

  // Reads a folder's names, so that asking for one that it lacks costs no system call. Returns
  // them in lower case, or null if they cannot be read or are very many.
  const Strings* list(const std::string& path);
  // Whether a listing shows that nothing is at `path`.
  bool is_unlisted(std::string_view path) const;

  // Returns the closed folder that keeps `path` out of sight, or else `path` itself.
  const HostPath& nearest_open(const HostPath& path);

 private:
  HostPath look_at(std::string real);
  HostPath walk(HostPath at, std::string_view path);

  std::unordered_map<std::string, HostPath> known_;
  std::map<std::string, std::optional<Strings>, std::less<>>
      listings_;  // sorted, and in lower case
};

}  // namespace cordon
