#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "host/facts.hpp"
#include "host/git/folder_scan.hpp"
#include "host/git/originals.hpp"

namespace cordon {

// No mount can keep a command from making a repository, or from writing a path whose guard is down.
// This takes out of what it may have written all that would make the host's git run code.
// Paths are the host's, as they were at the start.
class GitDisarmer {
 public:
  // Make it before the command starts.
  GitDisarmer(const Policy& policy, const HostFacts& facts);
  // For Cordon's own writes of what a command made elsewhere. All of the workspace is checked.
  GitDisarmer(const Caller& caller, const std::string& workspace, const GitFacts& git);
  GitDisarmer(const GitDisarmer&) = delete;
  GitDisarmer& operator=(const GitDisarmer&) = delete;

  // Whether the command can write any of the real workspace.
  bool has_work() const { return static_cast<bool>(top_); }
  bool is_obeyed(const std::string& path) const { return obeyed_.contains(path); }
  // Whether the user lifted the guard by a grant.
  bool is_exempt(const std::string& path) const;

  // The command could write this obeyed path, if only for an instant. It is checked from now on.
  void distrust(const std::string& path);
  void distrust_all();
  bool is_distrusted(const std::string& path) const { return distrusted_.contains(path); }

  void check_obeyed(const std::string& path);
  // `is_entered`: the host's git goes there by itself, as into a submodule, so its data must not be
  // anywhere that the command can go on writing.
  void check_tree(const std::string& tree, bool is_entered = false);
  // `in_between` is called often, and may call the two above.
  void check_all(const std::function<void()>& in_between);
  // Once no process of the run is left.
  void finish();

  // The paths that the host has made git obey for this tree since the start. They count from now.
  Strings learn_obeyed(const std::string& tree);
  // Takes the host's edits of guarded paths for the new originals.
  void remember_guarded(const std::function<bool(const std::string&)>& is_guard_up);
  // Whether the path is, or lies in, a git folder that the command cannot write.
  bool is_guarded(const std::string& path) const;
  // The host has renamed the workspace.
  void follow_move(const std::string& to) { workspace_now_ = to; }
  std::string now(const std::string& path) const;
  std::string at_start(const std::string& path) const;

  // Puts back each file that was undone and that the host's index has since named as it was: the
  // host's git wrote it, in a checkout.
  void restore_checked_out();

  GitOriginals& originals() { return originals_; }
  // Those that a forked child has to keep.
  std::vector<int> descriptors() const;

 private:
  using FileId = std::pair<dev_t, ino_t>;
  enum class Pass { kRemember, kLive, kLast };

  void begin();
  void keep_off(const HostFacts& facts);
  bool is_checked_out(const std::string& path, mode_t mode, std::string_view content) const;
  FolderScan::Found look();
  void pause();
  bool is_writable(const std::string& path) const;
  // `stopped_at` gets the path of an entry on the way that is no folder, else `path`.
  HostileEntry reach(const std::string& path, std::string& stopped_at) const;
  HostileEntry entry_at(const std::string& path) const;
  void check_found(const Strings& trees, const Strings& bare);
  void check_path(const std::string& path, ObeyedPath::Kind kind);
  void check_entry(const HostileEntry& entry, const std::string& path, ObeyedPath::Kind kind);
  void check_unfinished(const HostileEntry& entry, const std::string& path);
  void check_pointer(const HostileEntry& entry, const std::string& tree, bool is_entered);
  void check_relative_paths(Resolver& resolver, const std::string& tree, const GitFolders* folders);
  void check_settings_and_hooks(const HostileEntry& inside, const std::string& path);
  void check_commondir(const HostileEntry& entry, const std::string& path);
  void check_git_folder(const HostileEntry& folder, const std::string& path);
  void check_git_folders_in(const HostileEntry& folder, const std::string& path);
  bool names_own_tree(const GitSetting& setting, const std::string& folder) const;
  void mark_new_repositories(const FolderScan::Found& found);
  void attempt(const std::function<void()>& part);

  const Caller& caller_;
  const GitFacts& git_;
  std::string workspace_, workspace_now_;
  Strings writable_, exempt_;
  std::function<void()> in_between_;
  Fd top_;
  // Each is held open, so that no new folder can get its inode.
  std::map<FileId, std::pair<std::string, Fd>> guarded_;
  std::map<std::string, ObeyedPath::Kind> obeyed_;
  std::set<std::string> distrusted_;
  std::map<std::string, std::string> pointers_;  // where each .git file led at the start
  GitOriginals originals_;
  Pass pass_ = Pass::kRemember;
  std::exception_ptr failure_, interruption_;  // the second is what `in_between` threw
};

}  // namespace cordon
