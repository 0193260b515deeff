#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "host/git/config.hpp"
#include "host/git/hostile_entry.hpp"

namespace cordon {

// The files that git obeys, as they were before a command could write them, and the ways to take
// out what has been added since. Nothing is lost: it is kept as NAME.made-in-sandbox.
// Each `path` is the entry's on the host.
class GitOriginals {
 public:
  // Whether the host's git has checked a file out with this mode and content.
  std::function<bool(const std::string& path, mode_t mode, std::string_view content)>
      is_checked_out;
  // Whether this is a git folder that the command cannot write.
  std::function<bool(const struct stat&)> is_guarded;
  std::function<void()> in_between;  // called for each file

  // Nothing is changed at or beneath such a path, unless it is beneath one that is admitted too.
  void keep_off(const std::string& path) { off_limits_.insert(path); }
  // The same, and what is taken out of it is kept out of the command's sight.
  void keep_secret(const std::string& path);
  void admit(const std::string& path) { admitted_.insert(path); }

  // A file, a symlink, or a folder with all that is in it.
  void remember(const HostileEntry& entry, const std::string& path);
  // Takes over what `other` remembers.
  void merge(GitOriginals other);
  bool is_unchanged(const HostileEntry& entry, const std::string& path) const;

  // Leaves the settings that were there, that run nothing, or that `is_allowed`.
  void undo_config(const HostileEntry& entry, const std::string& path,
                   const std::function<bool(const GitSetting&)>& is_allowed);
  // Leaves the programs that were there, in a file or a folder.
  void undo_programs(const HostileEntry& entry, const std::string& path);
  // True if it may stay.
  bool undo_symlink(const HostileEntry& entry, const std::string& path);
  void set_aside(const HostileEntry& entry, const std::string& path);
  // Until then, a config that has many names is read only once.
  void forget_checked_files() { checked_.clear(); }

  void restore_checked_out(const std::function<HostileEntry(const std::string& path)>& entry_at);

  // How often something was undone, by path.
  const std::map<std::string, uint64_t>& undone() const { return undone_; }
  uint64_t times_undone() const { return times_undone_; }
  // What to tell the user. Unless `all`, only of what was undone before the last call.
  Strings take_notices(bool all);

 private:
  struct Original {
    mode_t mode;
    std::optional<std::string> content;
    off_t size;
    time_t changed;
  };
  struct Taken {
    mode_t mode;
    std::string content, kept_at;
  };
  struct Notice {
    std::string kept_at;
    bool is_due = false;
  };

  const Original* find(const std::string& path) const;
  bool may_change(const std::string& path) const;
  bool is_harmless_program(const HostileEntry& entry, const std::string& path);
  void undo_in_folder(const HostileEntry& folder, const std::string& path, const HostileEntry& top,
                      const std::string& top_path);
  void rewrite(const HostileEntry& entry, const std::string& path, const std::string& found,
               std::string_view content, mode_t mode);
  // Where to keep what is taken out of `path`. `kept_at` comes as the folder that `beside` is in.
  HostileEntry place_to_keep(const HostileEntry& beside, const std::string& name,
                             const std::string& path, std::string& kept_at, bool may_hide = true);
  void note(const std::string& path, const std::string& kept_at, const HostileEntry& entry,
            const std::optional<std::string>& content);

  std::set<std::string, std::less<>> off_limits_, secret_, admitted_;
  std::string hidden_folder_;
  std::map<std::string, Original> originals_;
  std::set<std::pair<dev_t, ino_t>> checked_;
  std::map<std::string, Taken> taken_;
  std::map<std::string, uint64_t> undone_;
  std::map<std::string, Notice> notices_;
  uint64_t times_undone_ = 0;
};

}  // namespace cordon
