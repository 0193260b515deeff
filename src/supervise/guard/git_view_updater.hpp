#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <string>

#include "supervise/guard/mounter.hpp"

namespace cordon {

// Keeps a GitView the same as the host's git folder, so that git inside sees the host's commits.
class GitViewUpdater {
 public:
  // `covered` are the paths in the view that have mounts of their own. They are left alone.
  GitViewUpdater(Mounter& mounter, std::string target, const GitView& view, Strings covered);

  bool watches(int folder) const { return std::ranges::count(watched_, folder, &Fd::get) > 0; }
  // `source` is where the git folder is now. `urgent_work` is called between entries.
  void update(const std::string& source, const std::function<void()>& urgent_work);

 private:
  struct Shown {
    GitEntry entry;
    // These are set for a copied file. The original is held open, so that no new file can get its
    // inode.
    Fd original;
    struct stat status {};
  };

  bool is_current(const Shown& shown, const GitEntry& entry, const std::string& source);
  void show(const GitEntry& entry, const std::string& source);
  void write_file(const GitEntry& entry, const std::string& source, Shown& shown);
  void remove(std::string_view name);
  Fd folder_for(std::string_view name, bool makes_it);
  bool holds_mount(std::string_view name) const;
  int writable();

  Mounter& mounter_;
  std::string target_;
  std::optional<Identity> acts_as_;
  Strings covered_;
  SandboxEntry view_;
  Fd writable_;
  std::map<std::string, Shown> shown_;
  std::vector<Fd> watched_;
};

}  // namespace cordon
