#include "verify/suite_files.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/copy/copy_file.hpp"
#include "workspace/copy/copy_tree.hpp"
#include "workspace/copy/overlay.hpp"

namespace cordon::verify {

bool has_mounts(const Policy& policy) {
  return policy.backend != BackendKind::kLandlock && policy.backend != BackendKind::kSandboxExec;
}

SuiteFiles::SuiteFiles(const SourceTree& sources, const Policy& policy, const HostFacts& facts)
    : copy_(facts, {.may_layer = policy.backend == BackendKind::kNative,
                    .may_watch_renames = false,
                    .left_out = sources.left_out,
                    .source = Resolver().resolve(sources.tree.top)}),
      workspace_(sources.workspace),
      for_root_(facts.caller.is_root),
      owner_(facts.caller.is_root ? Resolver().resolve(workspace_).owner : facts.caller.id) {
  output_ = make_folder("output", 0755);
  shared_ = make_folder("shared", 0755);
  output_inside_ = has_mounts(policy) ? "/run/cordon-output" : output_;
  shared_inside_ = has_mounts(policy) ? "/run/cordon-input" : shared_;
  show(GrantKind::kWrite, output_, output_inside_);
  substitutes_.folders["/tmp"] = {make_folder("tmp", 01777), owner_};
  substitutes_.folders["/var/tmp"] = {make_folder("var-tmp", 01777), owner_};
  add_home(facts);
  // What the operator has granted at one of these paths stays.
  for (const auto& grant : facts.grants) {
    substitutes_.folders.erase(grant.at.empty() ? grant.source.real : grant.at);
  }
  add_dependencies(sources);
  const std::string git = workspace_ + "/.git";
  if (sources.tree.top != workspace_ && path_exists(git)) show(GrantKind::kRead, git, git);
}

std::string SuiteFiles::make_folder(const std::string& name, mode_t mode) {
  std::string path = concat(parent_path(copy_.layers()), "/", name);
  make_folders(path);
  check(chmod(path.c_str(), mode), "set the mode of", path);
  check(chown(path.c_str(), owner_.uid, owner_.gid), "set the owner of", path);
  return path;
}

void SuiteFiles::show(GrantKind kind, const std::string& source, const std::string& at) {
  const HostPath found = Resolver().resolve(source);
  if (found.links.empty()) grants_.push_back({kind, found, at == source ? "" : at});
}

void SuiteFiles::add_home(const HostFacts& facts) {
  Substitute& home = substitutes_.folders[facts.home.real];
  if (!facts.state || !facts.state->exists()) {
    home = {make_folder("home", 0700), owner_};
    return;
  }
  const bool layered = copy_.has_layers() && suits_overlay(*facts.state, facts.caller);
  home = TreeCopy(*facts.state, copy_.layers(), {layered, facts.caller.is_root}).substitute();
}

void SuiteFiles::add_dependencies(const SourceTree& sources) {
  for (const auto& [path, source] : sources.installed) {
    if (source == path_in(sources.tree.top, path)) continue;  // the copy has it
    const std::string at = is_virtualenv(source) ? source : path_in(workspace_, path);
    show(GrantKind::kRead, source, at);
    if (copy_.has_layers()) {
      substitutes_.folders[at] = {source, Resolver().resolve(source).owner, /*layered=*/true};
    }
    if (at != path_in(workspace_, path) && !tree().locate(path))
      tree().put(path, S_IFLNK, in_one_piece(at));
  }
  // An editable install names the main checkout's files. Those names lead to this tree's instead.
  if (!sources.main_checkout) return;
  for (const Entry& entry : sources.tree.entries) {
    if (folder_of(entry.path).empty()) {
      links_.push_back(
          {path_in(*sources.main_checkout, entry.path), path_in(workspace_, entry.path)});
    }
  }
}

void SuiteFiles::copy_state_of(const SuiteFiles& other) {
  const std::string top(parent_path(copy_.layers()));
  for (const auto& name : list_folder(top)) remove_tree(path_in(top, name));
  mirror_tree(std::string(parent_path(other.copy_.layers())), top, for_root_);
}

std::string SuiteFiles::share(const std::string& name, std::string_view content) {
  if (list_folder(shared_).empty()) show(GrantKind::kRead, shared_, shared_inside_);
  create_file(path_in(shared_, name), 0644, in_one_piece(content));
  return path_in(shared_inside_, name);
}

void SuiteFiles::freeze(const Strings& paths) {
  // Each is a mount, and the kernel bounds their number.
  for (size_t i = 0; i < std::min(paths.size(), kMostPaths); ++i) {
    substitutes_.read_only.push_back(path_in(workspace_, paths[i]));
  }
}

void SuiteFiles::lend(RunRequest& request, Variables variables) const {
  request.shared_files = {&copy_, substitutes_, grants_, links_, std::move(variables)};
}

}  // namespace cordon::verify
