#include "workspace/copy/run.hpp"

#include "base/file.hpp"
#include "workspace/changes/changes_folder.hpp"
#include "workspace/copy/grants.hpp"
#include "workspace/copy/workspace_copy.hpp"

namespace cordon {
namespace {

// Git's data is no part of the changes, whatever its folder is called. Nor is what the command was
// not shown as it is: a rebuilt config, or a closed folder.
Paths git_data(const HostFacts& facts, const std::string& workspace) {
  Paths paths(facts.git.found_closed.begin(), facts.git.found_closed.end());
  const auto add = [&](const std::string& real) {
    if (const auto path = path_within(real, workspace)) paths.insert(*path);
  };
  for (const HostPath& folder : facts.git.folders) add(folder.real);
  for (const auto& cleaned : facts.git.cleaned) add(cleaned.first);
  return paths;
}

class CopyOwner : public Extension {
 public:
  CopyOwner(HostFacts& facts, bool may_layer, const std::string& changes)
      : folder_(changes.empty() ? std::nullopt : std::optional(ChangesFolder(changes, facts))),
        start_(folder_ && facts.workspace ? read_start_state(facts.workspace->real) : StartState()),
        copy_(facts, {.may_layer = may_layer}) {}
  CopyOwner(const CopyOwner&) = delete;
  CopyOwner& operator=(const CopyOwner&) = delete;

  // A run that ends in an error is not finished, though its command may have done its work.
  ~CopyOwner() override {
    if (!folder_ || !awaits_changes_) return;
    try {
      Outcome outcome = Exited{0};
      folder_->keep(copy_.tree(), start_, outcome);
      if (const auto* failed = std::get_if<BackendFailed>(&outcome)) say(failed->reason);
      folder_->vacate_if_unchanged();
    } catch (const std::exception& error) {
      say(error.what());
    }
  }

  std::vector<std::unique_ptr<Extension>> lend(HostFacts& facts) {
    auto extensions = copy_.lend(facts);
    if (!folder_) return extensions;
    start_.skipped = git_data(facts, start_.workspace);
    for (const auto& point : mount_points_in_workspace(facts)) {
      for (std::string_view path = point; !path.empty() && !copy_.tree().locate(path);
           path = folder_of(path)) {
        start_.mount_points.emplace(path);
      }
    }
    folder_->expect(copy_.scratch().path(), copy_.tree(), start_);
    awaits_changes_ = true;
    return extensions;
  }

  void finish(Receipt& receipt) override {
    if (!folder_ || std::holds_alternative<Refused>(receipt.outcome)) return;
    awaits_changes_ = false;
    folder_->keep(copy_.tree(), start_, receipt.outcome);
  }

 private:
  std::optional<ChangesFolder> folder_;
  StartState start_;
  WorkspaceCopy copy_;
  bool awaits_changes_ = false;
};

}  // namespace

std::vector<std::unique_ptr<Extension>> copy_for_run(HostFacts& facts, bool may_layer,
                                                     const std::string& changes) {
  auto owner = std::make_unique<CopyOwner>(facts, may_layer, changes);
  auto extensions = owner->lend(facts);
  extensions.push_back(std::move(owner));
  return extensions;
}

}  // namespace cordon
