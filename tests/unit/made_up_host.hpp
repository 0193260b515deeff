#pragma once

#include <doctest/doctest.h>

#include "base/error.hpp"
#include "plan/planner.hpp"

namespace cordon::made_up {

inline constexpr Identity kUser{1000, 1000};

inline HostPath folder(std::string path, Identity owner = kUser) {
  return {.real = std::move(path), .mode = S_IFDIR | 0755, .owner = owner};
}
inline HostPath file(std::string path) {
  return {.real = std::move(path), .mode = S_IFREG | 0644, .owner = kUser};
}

// An ordinary user with the default policy, in the workspace /work of a host that does not exist.
struct Host {
  Policy policy{.workspace = {.mode = WorkspaceMode::kWrite}};
  HostFacts facts{.caller = {.id = kUser,
                             .name = "user",
                             .home = "/home/user",
                             .passwd = "user:x:1000:1000::/home/user:/bin/sh\n"},
                  .home = folder("/home/user"),
                  .workspace = folder("/work"),
                  .start_folder = folder("/work"),
                  .system = {folder("/usr", {0, 0}), folder("/etc", {0, 0})},
                  .passwd = file("/etc/passwd"),
                  .group = file("/etc/group"),
                  .hosts = file("/etc/hosts"),
                  .resolv_conf = file("/etc/resolv.conf"),
                  .group_text = "user:x:1000:\n"};
  KernelFacts kernel;

  Plan plan() const { return make_plan(policy, facts, kernel); }

  void grant(GrantKind kind, HostPath source, std::string at = "") {
    facts.grants.push_back({kind, std::move(source), std::move(at)});
  }
  void read(std::string path, std::string at = "") {
    grant(GrantKind::kRead, folder(std::move(path)), std::move(at));
  }
  void write(std::string path, std::string at = "") {
    grant(GrantKind::kWrite, folder(std::move(path)), std::move(at));
  }
  void hide(std::string path) { facts.hidden.push_back(folder(std::move(path))); }

  void add_repository() {
    facts.git.folders = {folder("/work/.git")};
    facts.git.controls = {file("/work/.git/config"), folder("/work/.git/hooks")};
    facts.git.contents["/work/.git"] = {{"HEAD", GitEntry::kFile}};
  }
  void copy_workspace(bool layered = false) {
    policy.workspace.mode = WorkspaceMode::kCopy;
    facts.substitutes.folders["/work"] = {"/scratch/copy", kUser, layered};
  }
  void become_root(RootMethod method, Identity workspace_owner = {0, 0}) {
    facts.caller.id = {0, 0};
    facts.caller.is_root = true;
    facts.workspace = folder("/work", workspace_owner);
    kernel.root = method;
    kernel.spare_id = 70000;
  }
};

// The cause of the Refusal that `work` throws. Empty if it throws none.
template <typename Work>
std::string refusal_of(Work work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
  return "";
}

}  // namespace cordon::made_up

#define CHECK_REFUSED(expression, words) \
  CHECK(cordon::made_up::refusal_of([&] { expression; }).c_str() == doctest::Contains(words))
