#include "workspace/copy_run.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "workspace/copy_mode.hpp"
#include "workspace/interruption.hpp"
#include "workspace/keep.hpp"

namespace cordon {
namespace {

// What the command could not have changed, although the copy may differ there.
Paths untouchable(const HostFacts& facts) {
  Paths paths = hidden_in_workspace(facts);
  const auto add = [&](const std::string& real) {
    if (!facts.workspace) return;
    if (const auto path = path_within(real, facts.workspace->real)) paths.insert(*path);
  };
  for (const auto& grant : facts.grants) add(grant.at.empty() ? grant.source.real : grant.at);
  for (const auto& folder : facts.tmpfs) add(folder.real);
  for (const auto& folder : facts.git.folders) add(folder.real);
  for (const auto& control : facts.git.controls) add(control.real);
  return paths;
}

void name_left_out(const Omissions& omitted) {
  constexpr size_t kMostNamed = 20;
  size_t named = 0;
  for (const auto& [path, why] : omitted) {
    if (named++ == kMostNamed) return say(concat("and ", omitted.size() - kMostNamed, " more"));
    say(concat("--changes leaves out ", quote(path), ": ", why));
  }
}

class CopyOwner : public Companion {
 public:
  CopyOwner(HostFacts& facts, bool may_layer, const std::string& changes)
      : folder_(changes.empty() ? Fd() : open_result_folder(changes, "--changes", facts)),
        began_(folder_ && facts.workspace ? note_beginning(facts.workspace->real) : Beginning()),
        copy_(facts, {.may_layer = may_layer}),
        facts_(facts) {}

  const WorkspaceCopy& copy() const { return copy_; }

  void finish(Receipt& receipt) override {
    if (!folder_ || std::holds_alternative<Refused>(receipt.outcome)) return;
    try {
      // With a grace time, so that a second Ctrl-C does not throw the command's work away.
      const Interruptible work(kGraceMs);
      name_left_out(keep_changes(copy_.tree(), untouchable(facts_), began_, folder_.get()));
    } catch (const Interrupted& interrupted) {
      say(concat("--changes kept nothing: ", interrupted.what()));
      receipt.outcome = Cancelled{interrupted.signal};
    }
  }

 private:
  Fd folder_;
  Beginning began_;
  WorkspaceCopy copy_;
  const HostFacts& facts_;
};

}  // namespace

Fd open_result_folder(const std::string& path, std::string_view option, HostFacts& facts) try {
  if (facts.workspace && Resolver().resolve(path).escapes(facts.workspace->real)) {
    throw Refusal(concat(option, ": ", quote(path), " leaves the workspace through a symlink"),
                  "name the real path");
  }
  make_folders(path, 0777);
  Fd folder = open_file(path, O_RDONLY | O_DIRECTORY);
  check(faccessat(folder.get(), ".", W_OK, 0), "write", path);
  if (!list_folder(".", folder.get()).empty()) {
    throw Refusal(concat(option, ": ", quote(path), " is not empty"),
                  "remove it, or name a new folder");
  }
  facts.hidden.push_back(Resolver().resolve(path));
  return folder;
} catch (const SystemError& error) {
  throw Refusal(concat(option, ": ", error.what()), "name a folder that you can write");
}

std::vector<std::unique_ptr<Companion>> copy_for_run(HostFacts& facts, bool may_layer,
                                                     const std::string& changes) {
  auto owner = std::make_unique<CopyOwner>(facts, may_layer, changes);
  auto companions = owner->copy().lend(facts);
  companions.push_back(std::move(owner));
  return companions;
}

}  // namespace cordon
