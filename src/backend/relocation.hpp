#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "backend/backend.hpp"

namespace cordon {

// A backend with no mounts cannot put the private home, /tmp or a copy of the workspace at its
// usual path. This says where each is instead, and keeps what the command needs to find its way
// there.
class Relocation {
 public:
  // `scratch` is the run's own folder, free of symlinks.
  Relocation(const Job& job, const std::string& scratch);

  const std::string& home() const { return home_; }
  const std::string& temp() const { return temp_; }
  std::string spare_settings() const { return scratch_ + "/settings"; }
  // Whether the step shows one of the moved folders at its usual path.
  bool is_moved(const std::string& target, const Show& bind) const;
  bool is_copied(std::string_view path) const;
  std::string in_copy(std::string_view path) const;

  // Call these in the order of the plan's steps. What they name in the caller's home appears in
  // the new one.
  void show(const std::string& path);
  void show_symlink(const std::string& path);
  void show_text(const std::string& path, const std::string& text);
  // Build tools fail on a cache that they cannot write, so one that they can make again starts
  // empty. False for downloaded packages, which are to be shown read-only.
  bool start_empty(const std::string& cache);
  // Makes `path`, in the workspace, lead to `source` in the copy.
  void link_in_copy(const std::string& path, const std::string& source);

  // Fits the plan's variables and first folder.
  void move_environment(Plan& plan) const;
  // Makes the folders, with their links and files.
  void furnish() const;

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

}  // namespace cordon
