#pragma once

#include "backend/container/image_paths.hpp"
#include "base/fd.hpp"
#include "host/mounts.hpp"
#include "plan/planner.hpp"

namespace cordon {

bool is_read_only(const Fd& place);
// Returns whether `place` is what `path` leads to on this host.
bool is_file_at(const Fd& place, const std::string& path);

// Turns a plan's rules into bind mounts, the one kind that both engines take for any path and
// owner. What is not the host's (private folders, masks, generated files) is made in a staging
// folder.
class ContainerMounts {
 public:
  // The constructor changes nothing on the host.
  ContainerMounts(const Plan& plan, std::string staging);

  void apply(const std::string& target, const Show& show);
  void apply(const std::string& target, const CopyOnWrite& folder);
  void apply(const std::string& target, const Private& folder);
  void apply(const std::string& target, const Symlink& link);
  void apply(const std::string& target, const Generate& file);
  void apply(const std::string& target, const Hide&);
  void apply(const std::string& target, const Protect& protect);
  void apply(const std::string& target, const Pin& pin);
  void apply(const std::string& target, const Seal&);
  // The engine gives every container these two.
  void apply(const std::string&, const OwnProcesses&) {}
  void apply(const std::string&, const OwnTerminals&) {}
  void apply(const std::string& target, const ShowPublic&) { refuse_native_only(target); }
  void apply(const std::string& target, const GitView&) { refuse_native_only(target); }
  void apply(const std::string& target, const ImageLayers&) { refuse_native_only(target); }

  void add_file(const std::string& source, const std::string& target);
  // Keeps the engine from mounting at `target`, where that lies in a private folder.
  void reserve(const std::string& target);
  // Returns the paths that have to be resolved in the image before follow_symlinks() is called.
  Targets paths_in_image() const;
  // Moves each mount to where the image's symlinks lead, since an engine would follow them through
  // the mounts that it has made by then. Refuses what the native backend does.
  void follow_symlinks(const ResolvedPaths& resolved);
  // Returns the options for `docker run`.
  Strings arguments() const;
  bool has_mount_at(std::string_view target) const { return mounts_.contains(target); }
  const Strings& masks() const { return masks_; }

  // Fills the staging folder, makes the mount points, and notes what each source is.
  void make_mount_points();
  // Throws unless the container whose root is `root` shows those very sources, as planned.
  // Returns the mounts in its `table` that the plan does not account for.
  std::vector<HostMount> check_shown(int root, std::vector<HostMount> table) const;
  // Returns whether the container has something of the host's there.
  bool is_granted(std::string_view path) const;
  // For a root caller, makes the granted files belong to the container's user by id-mapped mounts.
  void map_owners(pid_t init) const;

 private:
  struct Mount {
    std::string source;
    bool writable = false, is_folder = true;
    std::optional<Identity> acts_as;
    bool is_staged = false;
    dev_t device = 0;
    ino_t inode = 0;
    std::string moved_from;  // its target in the plan, if that is another
  };
  using Mounts = std::map<std::string, Mount, std::less<>>;  // by target, so parents come first
  struct Staged {
    std::string path;
    mode_t mode;          // with its type
    std::string content;  // or a symlink's target
  };

  void stage(const std::string& target, mode_t mode, bool writable, std::string content = {});
  // Returns the mount that holds `target`, if any, with its source extended to match `target`.
  static std::optional<Mount> shown_at(std::string_view target, const Mounts& mounts);
  std::optional<Mount> shown_at(std::string_view target) const { return shown_at(target, mounts_); }
  std::optional<Mount> existing_at(const std::string& target, std::string_view action) const;
  void cover_inner_mounts();
  Targets targets() const;
  bool drop_if_repeated(const std::string& from, const std::string& to);
  void check_engine_mount(std::string_view path, const TreePath& target_path) const;
  static bool is_accounted_for(int root, const std::string& point, const Mounts& planned);
  void make_entry(const std::string& path, mode_t mode, std::string_view content,
                  Identity owner) const;

  std::string staging_;
  Identity user_;
  Mounts mounts_;
  std::vector<Staged> staged_;
  std::map<std::string, std::string> links_;
  Strings devices_, masks_;
};

}  // namespace cordon
