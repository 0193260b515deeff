#pragma once

#include <functional>
#include <map>
#include <set>
#include <stdexcept>
#include <string>

#include "host/git/sanitizer.hpp"
#include "plan/guards.hpp"
#include "supervise/guard/mounter.hpp"

namespace cordon {

// A guard is down, and cannot be put back.
struct GuardLost : std::runtime_error {
  GuardLost(std::string host_path, std::string_view why);
  std::string path;
};

// Returns the `targets` that a process in the sandbox can reach in spite of their guards, because
// it opened or entered the path while the guard was down, or because it has mounts of its own.
std::set<std::string> reached_past_guards(Mounter& mounter, const std::set<std::string>& targets);

// The guards of a running sandbox, and the folders that lead to them. It watches those folders,
// and puts each guard back on whatever has its path.
class GuardTree {
 public:
  // `on_git_view` is called for each GitView that is mounted again, and has to fill it.
  GuardTree(Mounter& mounter, const GuardList& list, GitSanitizer& sanitizer,
            std::function<void(const std::string& target, const GitView&)> on_git_view);

  // These guard paths that the plan has no rule for. They take effect at the next check.
  void add(const std::string& host_path, const Action& action);
  void add_submodule(const std::string& tree, bool is_new);
  void remove_submodule(const std::string& tree);

  // `urgent_work` may call check_folder().
  void check_all(const std::function<void()>& urgent_work = {});
  // Ignores a descriptor that is not one of its watched folders.
  void check_folder(int descriptor);
  // Throws if a process keeps hold of a path that it opened while the guard was down.
  void check_open_files();
  bool has_open_files_to_check() const;

  bool is_up(const std::string& host_path);
  const std::map<std::string, uint64_t>& put_back() const { return put_back_; }

 private:
  struct Node {
    LivePlace place;
    Node* parent = nullptr;
    std::vector<Node*> children;
    std::optional<Action> guard;
    Fd spare;  // a second mount of what cannot be made again, such as a --tmpfs with its files
    // The host's index names it, so it is read-only for as long as it has no guarded .git.
    bool is_submodule = false;
    bool is_known = false, is_pinned = false, was_up = false;
    bool is_held = false;  // a process has kept a way past the guard for longer than is allowed
    uint64_t mount = 0, inode = 0, links = 0;
    Fd watched;
  };

  Node& node_at(const LivePlace& place);
  void visit(Node& node, bool has_event);
  void update_node(Node& node, SandboxEntry& found, bool has_event);
  void visit_children(Node& node, const SandboxEntry& found, bool is_watched);
  void stop_watching(Node& node);
  void note_missing(Node& node);
  void restore_guard(Node& node, SandboxEntry& found);
  void put_guard(Node& node, const SandboxEntry& found);
  void make_submodule_read_only(Node& node, SandboxEntry& found, bool is_new);
  void make_submodule_writable(Node& node);
  void sanitize(const Node& node);
  void note_put_back(Node& node);
  void pin_new_folders();
  bool has_new_hard_link(const Node& node);

  Mounter& mounter_;
  GitSanitizer& sanitizer_;
  const GuardList& list_;
  std::function<void(const std::string&, const GitView&)> on_git_view_;
  std::map<std::string, Node> nodes_;  // by target
  std::map<int, Node*> by_descriptor_;
  std::map<std::string, uint64_t> recent_;  // when each target's guard was put back
  std::map<std::string, uint64_t> put_back_;
  std::set<const Node*> to_pin_;
};

}  // namespace cordon
