#pragma once

#include <string>

#include "workspace/git/plumbing.hpp"

namespace cordon {

// Takes objects that a command wrote into the host's repository. Git works out each name again from
// the content, checks each object's form, and sees that all which it refers to is there.
class ObjectReturn {
 public:
  struct Folders {
    std::string host;  // the repository
    std::string left;  // what the command left, from copy_git_data(); this may be changed
    std::string held;  // links to the host's objects from when the run began; it may be missing
  };
  ObjectReturn(const GitPlumbing& git, Folders folders);

  // Returns the commits and tags that only the command has, whether or not a ref names them.
  const Strings& new_history() const { return new_history_; }
  // Takes these objects and all that they refer to. Returns those that are not sound.
  Strings take(const Strings& tips, const Refs& host_refs);
  // Takes the files of git-lfs whose content is what their name says. Returns false if a symlink on
  // the host is in the way.
  bool take_large_files() const;

 private:
  void index_packs();
  void find_new_history();
  void find_new_boundaries();
  void record_new_boundaries() const;
  void add_held_objects() const;
  bool try_to_take(const Strings& tips, const std::string& known) const;
  void move_packs(const std::string& from) const;

  const GitPlumbing& git_;
  const Folders folders_;
  const std::string host_objects_, left_objects_;
  const GitPlumbing host_;
  bool is_partial_ = false, has_fetched_in_part_ = false;
  Strings new_history_, new_boundaries_;
};

// Links each object in the folder `objects` into `held`, so that it outlasts a `git gc`. They lie
// side by side there, since folders are slow to make and remove.
void hold_objects(const std::string& objects, const std::string& held);

}  // namespace cordon
