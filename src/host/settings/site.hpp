#pragma once

#include <set>
#include <string>

#include "host/facts.hpp"
#include "host/settings/rebuild.hpp"

namespace cordon {

// What one sandbox shows of the host, and so where a settings file can be put in it.
class SettingsSite {
 public:
  SettingsSite(const Policy& policy, Resolver& resolver, HostFacts& facts);

  const Policy& policy;
  Resolver& resolver;
  HostFacts& facts;
  const bool has_mounts;  // the backend can lay one file over another

  // Whether the host's `path` shows anywhere inside.
  bool shows(std::string_view path) const;
  // Whether a command may have written it.
  bool is_untrusted(std::string_view path) const { return is_within_any(path, writable_); }
  Proxies proxies() const;

  // Finds a regular file, unless it is hidden or a symlink in the workspace chose it.
  const HostPath* find_to_cover(const std::string& path) const;
  // Use this for a file whose text is to come in, which no command's symlink may have chosen.
  const HostPath* find(const std::string& path);
  // Returns the text of a file that a setting names, unless it is a credential.
  std::optional<std::string> read_named(const HostPath& file) const;

  // Shows the caches, JDKs and the like that one of the user's own files names.
  void show_named(const HostPath& file, const std::vector<NamedPath>& paths);

  // Keeps the original from being seen, if it withholds anything.
  void cover(const HostPath& file, const Rebuilt& rebuilt, bool is_users);
  bool has_seen(const HostPath& file) const { return seen_.contains(file.real); }
  // Lays `text` over a file that has nothing to hide.
  void replace(const HostPath& file, std::string text);

  // Makes the path `wanted` lead to the file, or else to its copy. Returns whether it could.
  bool put_at(const std::string& wanted, const HostPath& file, SettingsFacts::Copy copy);
  // Puts a copy in the spare folder, and returns its path.
  std::string put_aside(std::string_view name, SettingsFacts::Copy copy);
  // Whether the command finds the file, or its cover, at the file's own path.
  bool is_in_place(const HostPath& file) const;
  bool is_granted(const HostPath& file) const;

 private:
  using Folders = std::set<std::string_view>;
  void note_places();
  bool shows_in_place(std::string_view path) const { return is_within_any(path, in_place_); }
  // The folders with a symlink on the way to the file, that this command or an earlier may write.
  Strings open_folders_passed(const HostPath& file) const;

  Folders in_place_, elsewhere_, writable_, granted_, hidden_, emptied_;
  std::set<std::string, std::less<>> credentials_, seen_, holes_, not_followed_;
};

// This is git's part of find_settings().
void bring_git_settings(SettingsSite& site);

}  // namespace cordon
