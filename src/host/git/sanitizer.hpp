#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "host/facts.hpp"
#include "host/git/folder_scan.hpp"
#include "host/git/quarantine.hpp"

namespace cordon {

// No mount can keep a command from making a repository, or from writing a path while its guard is
// down. This class takes out of such places everything that would make the host's git run code.
// Its paths are the host's, as they were when the run started.
class GitSanitizer {
 public:
  // Make it before the command starts.
  GitSanitizer(const Policy& policy, const HostFacts& facts);
  // Use this when Cordon itself writes a command's changes to the workspace. All of it is checked.
  GitSanitizer(const Caller& caller, const std::string& workspace, const GitFacts& git);
  GitSanitizer(const GitSanitizer&) = delete;
  GitSanitizer& operator=(const GitSanitizer&) = delete;

  // Whether the command can write any of the real workspace.
  bool has_work() const { return top_ >= 0; }
  bool is_configured(const std::string& path) const { return configured_.contains(path); }
  // Whether the user lifted the guard by a grant.
  bool is_exempt(const std::string& path) const { return is_within_any(path, exempt_); }

  // The command could write this configured path, if only for an instant. Check it from now on.
  void mark_exposed(const std::string& path);
  void mark_all_exposed();

  // Does nothing unless the path was exposed.
  void check_configured(const std::string& path);
  // `is_entered` says that the host's git goes there unasked, as it does into a submodule. The
  // tree's git data must then not lie where the command can go on writing.
  void check_tree(const std::string& tree, bool is_entered = false);
  // `urgent_work` is called often, and may call the two above.
  void check_all(const std::function<void()>& urgent_work);
  // The last check. Call it once no process of the run is left.
  void finish();

  // Returns the paths that the host has newly named in this tree's settings, and remembers them.
  Strings learn_configured(const std::string& tree);
  // Takes the host's edits of guarded paths for the new originals.
  void remember_guarded(const std::function<bool(const std::string&)>& is_guard_up);
  // Call it when the host has renamed the workspace. The next two translate paths across that.
  void follow_move(const std::string& to) { workspace_now_ = to; }
  std::string now(const std::string& path) const;
  std::string at_start(const std::string& path) const;

  void restore_checked_out();
  GitQuarantine& quarantine() { return quarantine_; }
  // The descriptors that a forked child has to keep open.
  std::vector<int> descriptors() const;

 private:
  // The first pass over the workspace only remembers what is there. The others undo changes.
  enum class Pass { kRemember, kLive, kLast };
  // The folder is held open, so that no new folder can get its inode.
  struct GuardedFolder {
    std::string path;
    Fd held;
  };

  void begin();
  void protect_unwritable(const HostFacts& facts);
  std::optional<Checkout> trusted_checkout(const std::string& path) const;
  const FolderScan::Found& scan();
  void do_urgent_work();
  bool is_writable(const std::string& path) const;
  // Whether this is, or lies in, a git folder that the command cannot write.
  bool is_guarded(const std::string& path) const;
  bool is_guarded(const struct stat& folder) const;
  // Stops early at an entry on the way that is not a folder, and returns that.
  UntrustedEntry reach(const std::string& path) const;
  UntrustedEntry entry_at(const std::string& path) const;
  void check_found(const FolderScan::Found& found);
  void check_path(const std::string& path, ConfiguredPath::Kind kind);
  void check_entry(const UntrustedEntry& entry, ConfiguredPath::Kind kind);
  bool check_symlink(const UntrustedEntry& entry);
  void check_unfinished(const UntrustedEntry& entry);
  void check_pointer(const UntrustedEntry& entry, const std::string& tree, bool is_entered);
  void check_relative_paths(const std::string& tree, const GitFolders* folders);
  void check_settings_and_hooks(const UntrustedEntry& folder);
  void check_commondir(const UntrustedEntry& entry);
  void check_git_folder(const UntrustedEntry& folder);
  void check_git_folders_in(const UntrustedEntry& folder);
  bool names_own_tree(const GitSetting& setting, const std::string& folder) const;
  void mark_new_repositories(const FolderScan::Found& found);
  void attempt(const std::function<void()>& part);

  const Caller& caller_;
  const GitFacts& git_;
  std::string workspace_, workspace_now_;
  Strings writable_, exempt_;
  std::function<void()> urgent_work_;
  int top_ = -1;  // the workspace, which `git_` holds open
  std::map<std::pair<dev_t, ino_t>, GuardedFolder> guarded_;
  std::map<std::string, ConfiguredPath::Kind> configured_;
  std::set<std::string> exposed_;
  std::map<std::string, std::string> pointers_;  // where each .git file led at the start
  GitQuarantine quarantine_;
  Pass pass_ = Pass::kRemember;
  std::exception_ptr failure_, interruption_;  // the second is what `urgent_work` threw
};

}  // namespace cordon
