#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/facts.hpp"
#include "host/git/contents.hpp"
#include "workspace/commits/git_record.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// The git folders of the workspace that lie in no other, without the hidden ones.
std::vector<HostPath> outermost_git_folders(const HostFacts& facts);

// A git folder that a command gets in place of the host's. It has the host's refs, index, hooks and
// rebuilt config, and borrows the host's objects through a read-only mount.
class PrivateGit {
 public:
  // It lies in `folder`, as git_record.hpp describes. `number` tells it from the run's others.
  // A backend that mounts nothing has a `whole_copy` of the host's folder instead, which is not
  // lent.
  PrivateGit(const HostFacts& facts, const HostPath& host, std::string folder, size_t number,
             const std::string& whole_copy = "");

  // Its notes go there, and not into its own folder.
  void keep_notes_in(std::string folder) { notes_ = std::move(folder); }
  // Makes the folder, unless an earlier run in the same copy has.
  void fill();
  // Notes what it holds now, so that the command's work can be told apart and brought back.
  void record() const;
  // Keeps the host's objects of now, whatever `git gc` does there. They are on one file system.
  void hold_objects() const;
  // Makes a run use it.
  void lend(Substitutes& substitutes) const;
  // Has git inside pass over these paths, at which the command finds something else than the host
  // has. They are absolute.
  void pass_over(const Paths& masked);

 private:
  bool is_hidden(const std::string& name) const;
  std::string borrowed(size_t store, const char* name) const;
  void add(const GitEntry& entry) const;
  void add_objects(size_t store) const;
  void copy(int folder, const std::string& path) const;
  void write(const std::string& name, std::string_view text) const;
  void ignore_in_checkout(const GitRecord::Checkout& checkout, const Paths& masked) const;

  const HostFacts& facts_;
  const HostPath host_;
  const std::string folder_, private_;
  std::string notes_ = folder_;
  const std::string original_;  // as in GitDataOptions
  const size_t number_;
  const std::optional<Identity> owner_;
  std::vector<GitEntry> entries_;
  Strings stores_;  // the repositories in it that have objects
  GitRecord record_;
  bool is_new_ = false;
};

}  // namespace cordon
