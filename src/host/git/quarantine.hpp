#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "host/git/config.hpp"
#include "host/git/index.hpp"
#include "host/git/untrusted_entry.hpp"

namespace cordon {

// Remembers git's settings and programs as they were before the command could write them, and
// undoes later changes. Nothing is lost: what it takes out is kept as NAME.made-in-sandbox.
class GitQuarantine {
 public:
  // Gives the checkout nearest to a path, if the command cannot write its index.
  std::function<std::optional<Checkout>(const std::string& path)> trusted_checkout;
  // Whether this is a git folder that the command cannot write.
  std::function<bool(const struct stat&)> is_guarded;
  std::function<void()> urgent_work;  // called before each file

  // Nothing is changed at or beneath a protected path, except beneath one that is supervised.
  void protect(const std::string& path) { protected_.insert(path); }
  void supervise(const std::string& path) { supervised_.insert(path); }
  // Protects the path, and keeps whatever is taken out of it where the command cannot read it.
  void protect_secret(const std::string& path);

  // Takes a file, a symlink, or a folder with all that is in it for the original.
  void remember(const UntrustedEntry& entry);
  // Takes over what `other` remembers.
  void merge(GitQuarantine other);
  bool is_unchanged(const UntrustedEntry& entry) const;

  // Leaves only the settings that the original had, that run nothing, or that `is_allowed`.
  void undo_config(const UntrustedEntry& entry,
                   const std::function<bool(const GitSetting&)>& is_allowed);
  // Leaves only the original programs, in a file or a folder.
  void undo_programs(const UntrustedEntry& entry);
  // Returns whether it removed the symlink.
  bool undo_symlink(const UntrustedEntry& entry);
  void set_aside(const UntrustedEntry& entry);
  // Between two calls of this, a config file with many hard links is read only once.
  void forget_checked_files() { checked_.clear(); }

  // Puts back each file that was taken out and that a trusted index now lists with that content.
  // The host's git wrote such a file, in a checkout.
  void restore_checked_out(const std::function<UntrustedEntry(const std::string& path)>& entry_at);

  // These say how often something was undone, by path and in all.
  const std::map<std::string, uint64_t>& undone() const { return undone_; }
  uint64_t times_undone() const { return times_undone_; }
  // Unless `all`, it holds back the notices about files that a checkout may yet turn out to own.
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

  const Original* original_of(const UntrustedEntry& entry, mode_t type) const;
  bool may_change(const std::string& path) const;
  bool has_many_copies(const std::string& path) const;
  bool is_checkout_running(const std::string& path) const;
  bool is_harmless_program(const UntrustedEntry& entry) const;
  void undo_in_folder(const UntrustedEntry& folder, const UntrustedEntry& top);
  void rewrite(const UntrustedEntry& entry, const std::string& found, std::string_view content,
               mode_t mode);
  void keep_copy(const UntrustedEntry& entry, const UntrustedEntry& wanted,
                 const std::optional<std::string>& content);
  void move_aside(const UntrustedEntry& entry, const UntrustedEntry& wanted);
  UntrustedEntry free_place(const UntrustedEntry& beside, const std::string& name,
                            const std::string& path, bool may_be_plain) const;
  void record(const UntrustedEntry& entry, const UntrustedEntry& kept,
              const std::optional<std::string>& content);

  std::set<std::string, std::less<>> protected_, secret_, supervised_;
  std::string hidden_folder_;
  std::map<std::string, Original> originals_;
  std::set<std::pair<dev_t, ino_t>> checked_;
  std::map<std::string, Taken> taken_;
  std::map<std::string, uint64_t> undone_;
  std::map<std::string, Notice> notices_;
  uint64_t times_undone_ = 0;
};

}  // namespace cordon
