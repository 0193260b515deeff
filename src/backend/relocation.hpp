#pragma once

#include <set>

#include "backend/backend.hpp"
#include "plan/planner.hpp"

// The backends without mounts share this code. Their commands see the host's own file tree.
namespace cordon {

// Without mounts, the private home, /tmp and a copy of the workspace cannot be at their usual
// paths. This says where each is instead, and points the command's variables there.
class Relocation {
 public:
  // `scratch` is the run's own folder, free of symlinks.
  Relocation(const Job& job, const std::string& scratch);

  const std::string& home() const { return home_; }
  const std::string& temp() const { return temp_; }
  std::string spare_settings() const { return scratch_ + "/settings"; }
  // Returns whether the rule is for one of the relocated folders.
  bool is_relocated(const std::string& target, const Show& show) const;
  bool is_copied(std::string_view path) const;
  std::string in_copy(std::string_view path) const;

  // Call these in the order of the plan's rules. A path in the caller's home gets a symlink or a
  // file at the same place in the new home.
  void show(const std::string& path);
  void show_symlink(const std::string& path);
  void show_text(const std::string& path, const std::string& text);
  // Build tools fail on a cache that they cannot write, so one that they can rebuild starts empty.
  // Returns false for a cache of downloaded packages, which has to be shown read-only.
  bool start_empty(const std::string& cache);
  // Makes the copy's counterpart of `path` a symlink to `source`.
  void link_in_copy(const std::string& path, const std::string& source);

  // Rewrites the plan's variables and start folder for the new places.
  void move_environment(Plan& plan) const;
  // Creates the new folders, with their symlinks and files. Nothing else here changes the host.
  void create_folders() const;

 private:
  std::optional<std::string> substitute_for(std::string_view path) const;
  std::optional<std::string> in_new_home(std::string_view path) const;
  std::string with_spare_folder(std::string text) const;
  void set_variable(Plan& plan, std::string_view name, const std::string& value) const;
  void move_toolchain_homes(Plan& plan) const;

  const Policy& policy_;
  const HostFacts& facts_;
  std::string scratch_, home_, temp_;
  std::optional<std::string> copy_;
  std::set<std::string, std::less<>> shown_, emptied_caches_;
  std::map<std::string, std::string> links_, files_;  // by their new paths
  std::set<std::string> required_links_;
};

// Applies the rules that mean the same to each of these backends. A backend adds the others.
class HostTreeReader {
 public:
  HostTreeReader(const Job& job, const std::string& scratch)
      : policy_(job.policy), facts_(job.facts), relocation_(job, scratch) {}
  virtual ~HostTreeReader() = default;

  void apply(const std::string& target, const Show& show);
  void apply(const std::string& target, const CopyOnWrite& folder);
  void apply(const std::string& target, const GitView&) { refuse_native_only(target); }
  void apply(const std::string& target, const ImageLayers&) { refuse_native_only(target); }

 protected:
  // These are the three cases of Show that a backend may be able to enforce.
  virtual void show_in_place(const Show& show) = 0;
  virtual void show_relocated(const std::string& target, const std::string& folder) = 0;
  virtual void show_read_only_in_copy(const std::string& target, const Show& show) = 0;
  // `what` completes "this backend cannot ...".
  virtual Refusal refusal(const std::string& what, const std::string& fix) const = 0;
  Refusal cannot_show_at(const std::string& target, const Show& show) const;

  const Policy& policy_;
  const HostFacts& facts_;
  Relocation relocation_;
  Strings masks_;  // for the receipt
};

}  // namespace cordon
