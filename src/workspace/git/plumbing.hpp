#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/program.hpp"

namespace cordon {

struct GitFailed : Refusal {
  using Refusal::Refusal;
};

// Reads what a running git prints. Reading to the end throws GitFailed if git failed, and a signal
// can interrupt any wait. A returned view is valid until the next call.
class GitOutput {
 public:
  // `name` is for messages. `is_untrusted` says that it reads files of the workspace.
  GitOutput(HostCommand command, std::string name, bool is_untrusted);

  // Returns fewer bytes only at the end.
  std::string_view take(size_t bytes);
  // Includes the terminator if there is one, and is empty at the end.
  std::string_view take_until(char terminator);

 private:
  size_t held() const { return buffer_.size() - taken_; }
  bool read_more();

  std::string name_;
  bool is_untrusted_;
  Fd output_, errors_;
  Process child_;
  std::string buffer_;
  size_t taken_ = 0;
};

// The few settings that say how a repository is stored.
struct GitFormat {
  bool is_sha256 = false, has_reftable = false, is_sparse = false;
  std::string sharing;  // core.sharedRepository

  // Reads the format of the repository or the checkout with this config file.
  static GitFormat read(const std::string& config);
  // Returns a config that has no other setting.
  std::string config() const;
  std::string no_object() const { return std::string(is_sha256 ? 64 : 40, '0'); }
};

using Refs = std::map<std::string, std::string>;  // object names, by the ref's full name

struct GitHead {
  std::string branch;  // empty if it is detached
  std::string commit;  // empty if the branch has none yet
  bool operator==(const GitHead&) const = default;
};

// Runs the host's git on the refs, index and objects that it is told to, under a config of
// Cordon's. No hook, filter, monitor or remote of the repository or the user is used.
class GitPlumbing {
 public:
  // `scratch` does not exist yet, and lies where no command can write. No program is taken from
  // `workspace`.
  GitPlumbing(const GitFormat& format, const std::string& scratch, const std::string& workspace);

  const GitFormat& format() const { return format_; }
  // Git finds its config and its list of shallow commits here.
  const std::string& scratch() const { return scratch_; }
  // Returns an empty folder that stands for the working tree.
  std::string tree() const { return scratch_ + "/tree"; }

  // Returns a copy that uses the HEAD, the index and the refs of another git folder.
  GitPlumbing in(const std::string& git_folder) const { return with("GIT_DIR", git_folder); }
  // Returns a copy that uses other objects. New ones are written to `own`.
  GitPlumbing with_objects(const std::string& own, const Strings& borrowed = {}) const;
  GitPlumbing with(const std::string& variable, const std::string& value) const;

  // Returns a copy that has a working tree, and starts in `folder` of it.
  GitPlumbing with_tree(const std::string& tree, const std::string& folder) const;

  HostCommand command(const Strings& arguments) const;
  // A failure for lack of room says nothing of what git was given, so that one is thrown.
  static Captured attempt_command(const HostCommand& command, std::string_view input = {});
  Captured attempt(const Strings& arguments, std::string_view input = {}) const;
  // Returns its output. A failure is a GitFailed.
  std::string run(const Strings& arguments, std::string_view input = {}) const;
  // Use it for output that may be large or slow to come. `input` is a descriptor, or -1 for none.
  GitOutput start(const Strings& arguments, int input = -1) const;

  // Symbolic refs are left out.
  Refs refs() const;
  GitHead head() const;
  struct Object {
    std::string name, type;  // both are empty for one that is missing
  };
  // Returns an object for each revision.
  std::vector<Object> look_up(const Strings& revisions) const;

 private:
  GitFormat format_;
  std::string program_, scratch_, folder_;
  std::map<std::string, std::string> environment_;
};

// From here on, this process takes no git from `workspace`, whichever other one it is told of.
void take_no_git_from(const std::string& workspace);

// Quotes a path as git does.
std::string c_quoted(std::string_view path);
// Joins the items, with a line feed after each.
std::string as_lines(const Strings& items, std::string_view prefix = "");

// Does `work` for all the items at once or, where that fails, for halves of them. Returns the
// items that it failed for, or that were left when it had failed too often or too long.
Strings in_halves(const Strings& items, const std::function<bool(const Strings&)>& work);

}  // namespace cordon
