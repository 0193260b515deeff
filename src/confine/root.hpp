#pragma once

#include <sys/mount.h>

#include <map>
#include <string>

#include "base/fd.hpp"
#include "plan/plan.hpp"

namespace cordon {

// The mount engine: carries out a plan's steps in a new root, then enters it.
class RootBuilder {
 public:
  // Call it in a new mount namespace. With MS_SLAVE, what the host mounts later shows inside too.
  explicit RootBuilder(const Plan& plan, int propagation = MS_PRIVATE);

  // The sandbox's /proc and /dev/pts, which are of use before they are attached.
  int proc();
  int devpts();
  int staging() const { return staging_.get(); }

  void add_id_mapping(Identity owner, Fd user_namespace);

  // Optional: does ahead of build() what needs only the plan's frame.
  void make_common_mounts();
  void build();
  // Leaves nothing of the host's tree in reach, for every process of this mount namespace.
  void enter();

 protected:
  // cordon-bwrap has no plan, and builds its root with these.
  void make_staging();
  void carry_out(const Rule& rule);
  Fd clone_source(const std::string& source, uint64_t attributes,
                  const std::optional<Identity>& acts_as);
  Fd clone_staged(const std::string& name, uint64_t attributes);
  std::string stage_folder(mode_t mode);
  Fd find_target(const std::string& target);
  // The folder inside, made with its parents if it is missing. It stays open until the next call.
  int folder_at(const std::string& path);
  // The target has to exist.
  void mount_over(const std::string& target, Fd tree);

  Fd proc_, devpts_, root_;
  size_t staged_ = 0;

 private:
  void apply(const std::string& target, const Show& bind);
  void apply(const std::string& target, const ShowPublic& view);
  void apply(const std::string& target, const CopyOnWrite& overlay);
  void apply(const std::string& target, const Private& folder);
  void apply(const std::string& target, const OwnProcesses& wanted);
  void apply(const std::string& target, const OwnTerminals&);
  void apply(const std::string& target, const Symlink& link);
  void apply(const std::string& target, const Generate& text);
  void apply(const std::string& target, const Hide&);
  void apply(const std::string& target, const Protect& rebind);
  void apply(const std::string& target, const GitView& view);
  void apply(const std::string& target, const Pin& pin);
  void apply(const std::string& target, const Seal&);
  void apply(const std::string& target, const ImageLayers& image);

  Fd make_overlay(const std::string& source, const CopyOnWrite& overlay);
  Fd make_scaffold(int holder, const std::vector<ScaffoldEntry>& entries);
  Fd open_layer(const std::string& source, uint64_t attributes,
                const std::optional<Identity>& acts_as);
  void cover(const Fd& place);
  int id_mapping(Identity owner);
  bool make_entry(int folder, const std::string& name, mode_t mode, std::string_view content = {});
  // Makes the target and its parents if they are missing.
  void mount_at(const std::string& target, Fd tree, bool is_folder);

  const Plan& plan_;
  Fd staging_;  // a tmpfs that holds the root, the private folders and the masks
  std::string open_folder_path_;
  Fd open_folder_;
  std::map<std::pair<uint32_t, uint32_t>, Fd> id_mappings_;
  std::map<std::string, Fd> overlays_, devices_;  // by source
};

}  // namespace cordon
