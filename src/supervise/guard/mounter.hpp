#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "plan/plan.hpp"

namespace cordon {

// A path inside a sandbox, as its command would find it now.
struct SandboxEntry {
  Fd place;  // none if it is missing, or is reached only through a symlink
  bool is_folder = false, is_mount = false;
  uint64_t mount = 0, device = 0, inode = 0, links = 0;

  bool is_read_only() const;
};

// Adds mounts to a sandbox that is running, from outside it. It makes them in a mount namespace of
// its own, which shows the host, and enters the sandbox's only to attach them. Once prepared, the
// process stays in the sandbox's user namespace, so it must be one that does nothing else.
class Mounter {
 public:
  Mounter(Fd root, Fd mount_namespace, const Plan& plan);

  // Sets up that mount namespace. Methods do so on demand; an early call makes the first quicker.
  void make_staging();
  int mount_namespace() const { return sandbox_.get(); }
  SandboxEntry find(const std::string& target);

  // These four return a detached mount, which put() attaches.
  Fd empty_folder();
  Fd file(std::string_view content);
  Fd from_host(const std::string& source, bool is_writable, const std::optional<Identity>& acts_as);
  Fd copy_of(const Fd& place, bool with_mounts_beneath = true);

  void put(const Fd& tree, const Fd& place);
  void put_copy(const Fd& place, bool read_only);
  void make_writable(const Fd& place);
  // Keeps the command from renaming or removing a folder of the host's.
  void pin(const std::string& host_folder);
  // If Cordon runs as root, makes the command's user the owner of an entry.
  void hand_over(int folder, const std::string& name) const;

 private:
  void in_sandbox(const std::function<void()>& work);
  Fd staged(const std::string& name);

  Fd root_, sandbox_;
  const Plan& plan_;
  Fd own_, own_root_, staging_;
  size_t staged_ = 0;
  std::map<std::string, std::string, std::less<>> files_;  // their names, by content
  std::map<std::pair<uint32_t, uint32_t>, Fd> id_mappings_;
};

}  // namespace cordon
