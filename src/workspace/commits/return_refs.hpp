#pragma once

#include <set>
#include <string>
#include <vector>

#include "workspace/git/plumbing.hpp"

namespace cordon {

struct StashEntry {
  std::string commit, message;
  bool operator==(const StashEntry&) const = default;
};

// A repository's refs at one time.
struct RefState {
  Refs refs;                      // without the stash
  std::vector<StashEntry> stash;  // the newest first

  static RefState read(const GitPlumbing& git);
  // Returns the ref's object, or "" if there is no such ref.
  std::string operator[](const std::string& name) const;
};

// Returns the refs that differ, each with its new object. That is empty for a deleted one.
Refs compare_refs(const RefState& before, const RefState& after);

// Does to the host's refs what a command did to its own, each only if the host has not moved it.
// The objects are the host's by now, but for the `unsound`.
class RefReturn {
 public:
  // What cannot take its place is kept under refs/cordon/RUN. `where` ends each message.
  RefReturn(GitPlumbing host, const std::string& run, std::string where,
            std::set<std::string> unsound);

  // The `busy` refs stay as they are.
  void move_refs(const RefState& base, const RefState& left, const std::set<std::string>& busy);
  void move_stash(const RefState& base, const RefState& left);
  // Keeps a detached HEAD that cannot come back. It gets a ref if no other reaches it.
  void keep_head(const std::string& commit);
  // Call it last. Each commit that has lost its ref, and each of `new_history` that never had one,
  // is named in `reflog`, which is HEAD's.
  void keep_the_rest(const Strings& new_history, const std::string& reflog);

 private:
  // Returns the names of those that it could not set. An empty object deletes a ref.
  Strings update(const Refs& wanted, const Refs& expected) const;
  void keep(const std::string& name, const std::string& object, const std::string& why);
  void write_kept_refs();
  void add_to_reflog(const Strings& commits, const std::string& reflog) const;
  void tell(const std::string& message);

  const GitPlumbing host_;
  const std::string prefix_, where_;
  const std::set<std::string> unsound_;
  Refs kept_, reasons_;  // by the name under `prefix_`
  Refs if_unreached_;    // the same, for those that are needed only if no ref reaches them
  Strings replaced_;     // the former objects of the refs that were moved
  size_t told_ = 0;
};

}  // namespace cordon
