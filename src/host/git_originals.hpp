#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "host/git_config.hpp"
#include "host/hostile_entry.hpp"

namespace cordon {

// The files that git obeys, as they were before a command could write them, and the ways to take
// out what has been added since. Nothing is lost: it is kept as NAME.made-in-sandbox.
// Each `path` is the entry's on the host.
class GitOriginals {
 public:
  // A file, a symlink, or a folder with all that is in it.
  void remember(const HostileEntry& entry, const std::string& path);
  // Takes over what `other` remembers.
  void merge(GitOriginals other);
  bool is_unchanged(const HostileEntry& entry, const std::string& path) const;

  // Leaves the settings that were there, that run nothing, or that `is_allowed`.
  void undo_config(const HostileEntry& entry, const std::string& path,
                   const std::function<bool(const GitSetting&)>& is_allowed = {});
  // Leaves the programs that were there, in a file or a folder.
  void undo_programs(const HostileEntry& entry, const std::string& path);
  void set_aside(const HostileEntry& entry, const std::string& path);

  // How often something was undone, by path.
  const std::map<std::string, uint64_t>& undone() const { return undone_; }
  uint64_t times_undone() const { return times_undone_; }

 private:
  struct Original {
    mode_t mode;
    std::optional<std::string> content;
    off_t size;
    time_t modified;
  };

  const Original* find(const std::string& path) const;
  bool is_harmless_program(const HostileEntry& entry, const std::string& path) const;
  void undo_folder(const HostileEntry& folder, const std::string& path, const HostileEntry& top,
                   const std::string& top_path);
  void rewrite(const HostileEntry& entry, const std::string& path, const std::string& found,
               std::string_view content, mode_t mode);
  HostileEntry free_name(const HostileEntry& wanted, const std::string& path);
  void note(const std::string& path, std::string_view kept_as);

  std::map<std::string, Original> originals_;
  std::map<std::string, uint64_t> undone_;
  uint64_t times_undone_ = 0;
};

}  // namespace cordon
