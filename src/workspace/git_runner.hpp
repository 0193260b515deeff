#pragma once

#include <optional>
#include <string>

#include "base/process.hpp"
#include "host/caller.hpp"
#include "host/git.hpp"

namespace cordon {

// Runs the host's git on a repository that is not trusted. Git gets the repository's objects, refs
// and index, but a config file of Cordon's, so no hook, filter, monitor or remote of it is used.
class GitRunner {
 public:
  // With no `folders`, the repository is a new and empty one. `scratch` does not exist yet.
  // `tree` is the working tree, if any, and `folder` is where in it git starts.
  GitRunner(const std::optional<GitFolders>& folders, const std::string& scratch,
            const std::string& tree, const std::string& folder);

  // The caller's own settings, which say what else to ignore.
  void use_settings_of(const Caller& caller);
  bool uses_sha256() const { return sha256_; }

  HostCommand command(Strings arguments) const;
  Captured attempt(Strings arguments, std::string_view input = {}) const;
  // Its output. A failure is a Refusal.
  std::string run(Strings arguments, std::string_view input = {}) const;

 private:
  HostCommand start_;
  bool sha256_ = false;
};

}  // namespace cordon
