#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/program.hpp"
#include "host/caller.hpp"
#include "host/git/facts.hpp"

namespace cordon {

struct GitFailed : Refusal {
  using Refusal::Refusal;
};

// What a running git prints. Reading to the end may throw GitFailed. A signal can
// interrupt the wait. A view lasts until the next call.
class GitOutput {
 public:
  // `name` is for messages. `is_untrusted` says that it reads files of the workspace.
  GitOutput(HostCommand command, std::string name, bool is_untrusted);

  // Fewer bytes only at the end.
  std::string_view take(size_t bytes);
  // With its terminator, if it has one. Empty at the end.
  std::string_view take_until(char terminator);

 private:
  size_t held() const { return buffer_.size() - taken_; }
  bool read_more();
  void await_output() const;

  std::string name_;
  bool is_untrusted_;
  Fd output_, errors_;
  Process child_;
  std::string buffer_;
  size_t taken_ = 0;
};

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

  // `input` is a descriptor, or -1 for none.
  GitOutput start(Strings arguments, int input = -1) const;
  // All of its output. A failure is a Refusal.
  std::string run(Strings arguments, int input = -1) const;

 private:
  HostCommand start_;
  bool is_untrusted_;
};

}  // namespace cordon
