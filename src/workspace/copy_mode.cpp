#include "workspace/copy_mode.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/overlay.hpp"

namespace cordon {
namespace {

class MethodNote : public Companion {
 public:
  explicit MethodNote(const char* method) : method_(method) {}
  void finish(Receipt& receipt) override { receipt.enforced.methods["copy"] = method_; }

 private:
  const char* method_;
};

const HostPath& workspace_of(const HostFacts& facts) {
  if (!facts.workspace) throw Refusal("there is no workspace to copy", "name one with --workspace");
  return *facts.workspace;
}

}  // namespace

Paths hidden_in_workspace(const HostFacts& facts) {
  Paths paths;
  const auto add = [&](const std::string& real) {
    if (const auto path = path_within(real, workspace_of(facts).real)) paths.insert(*path);
  };
  for (const auto& path : facts.hidden) add(path.real);
  for (const auto& path : facts.credentials) add(path.real);
  add(Resolver().resolve(scratch_root()).real);
  return paths;
}

WorkspaceCopy::WorkspaceCopy(const HostFacts& facts, Options options)
    : workspace_(workspace_of(facts).real),
      layers_(Resolver().resolve(scratch_.path(), "layers").real) {
  const Caller& caller = facts.caller;
  const HostPath source = options.source.value_or(workspace_of(facts));
  if (source.real == "/") {
    throw Refusal("the whole of / cannot be copied", "name a project with --workspace");
  }
  make_folders(layers_);
  has_layers_ = options.may_layer && overlay_works(source.real, scratch_.path(), caller);
  const bool layered = has_layers_ && options.suits_overlay && suits_overlay(source, caller);
  // Not every backend can mask, so a real copy holds nothing that would need it.
  if (!layered) options.left_out.merge(hidden_in_workspace(facts));
  tree_.emplace(source, layers_,
                Copy::Options{layered, caller.is_root, std::move(options.left_out)});
  watches_renames_ = layered && !caller.is_root;
  if (layered) return;
  for (const auto& [file, text] : facts.git.cleaned) {
    const auto path = path_within(file, workspace_);
    if (path && tree().locate(*path)) tree().put(*path, S_IFREG | 0644, in_one_piece(text));
  }
}

std::vector<std::unique_ptr<Companion>> WorkspaceCopy::lend(HostFacts& facts) const {
  StandIns& stand_ins = facts.stand_ins;
  stand_ins.folders[workspace_] = tree().stand_in();
  if (has_layers_) stand_ins.layers = layers_;
  std::vector<std::unique_ptr<Companion>> companions;
  companions.push_back(std::make_unique<MethodNote>(tree().method()));
  if (!tree().is_layered()) return companions;
  // A linked worktree's index is in the repository.
  for (const HostPath& folder : facts.git.folders) {
    if (!is_within(folder.real, workspace_) && suits_overlay(folder, facts.caller)) {
      stand_ins.folders[folder.real] = {folder.real, folder.owner, /*layered=*/true};
    }
  }
  if (watches_renames_) companions.push_back(make_folder_lifter(tree(), workspace_));
  return companions;
}

}  // namespace cordon
