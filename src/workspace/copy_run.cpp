#include "workspace/copy_run.hpp"

#include <ctime>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "workspace/changes.hpp"
#include "workspace/copy_file.hpp"
#include "workspace/copy_mode.hpp"
#include "workspace/holes.hpp"

namespace cordon {
namespace {

int64_t now_ns() {
  struct stat now {};
  clock_gettime(CLOCK_REALTIME, &now.st_ctim);
  return stamp_of(now).changed_ns;
}

// Sockets, FIFOs and devices are no part of a change, and nor is a folder's mode.
FileState recorded(FileState state) {
  if (S_ISDIR(state.mode)) return {S_IFDIR | 0755};
  return state.has_content() ? std::move(state) : FileState();
}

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

void name_left_out(const Paths& paths, std::string_view why) {
  constexpr size_t kMostNamed = 20;
  size_t named = 0;
  for (const auto& path : paths) {
    if (named++ == kMostNamed) return say(concat("and ", paths.size() - kMostNamed, " more"));
    say(concat("--changes leaves out ", quote(path), ": ", why));
  }
}

class CopyOwner : public Companion {
 public:
  CopyOwner(HostFacts& facts, bool may_layer, const std::string& changes)
      : folder_(changes.empty() ? Fd() : open_result_folder(changes, "--changes", facts)),
        started_ns_(now_ns()),
        copy_(facts, {.may_layer = may_layer}),
        facts_(facts) {}

  const WorkspaceCopy& copy() const { return copy_; }

  void finish(Receipt& receipt) override {
    if (!folder_ || std::holds_alternative<Refused>(receipt.outcome)) return;
    const Copy& tree = copy_.tree();
    check(mkdirat(folder_.get(), kChangesContents, 0700), "keep the changes");
    const Paths skipped = untouchable(facts_);
    TreeCursor original(tree.source());
    Changes changes{tree.source()};
    Paths too_long;
    for (const auto& path : tree.touched(&too_long)) {
      if (!is_safe_path(path) || is_covered(path, skipped)) continue;
      // A file that stays has no room for a folder's entries.
      if (is_covered(path, too_sparse_)) continue;
      if (auto change = keep(path, original)) changes.list.push_back(std::move(*change));
    }
    AtomicFile(concat(descriptor_path(folder_.get()), "/", kChangesIndex))
        .commit(changes_text(changes));
    name_left_out(too_long, "its path is too long");
    name_left_out(too_sparse_, "it takes the sparse files past 1 GiB");
  }

 private:
  std::optional<Change> keep(const std::string& path, TreeCursor& original) {
    const auto shown = copy_.tree().locate(path);
    const auto before = original.status(path);
    if ((before && !holes_.admits(*before)) || (shown && !holes_.admits(shown->status))) {
      too_sparse_.insert(path);
      return std::nullopt;
    }
    Change change{path, recorded(state_at(original, path))};
    TreeCursor holder(shown ? shown->top : "/");
    if (shown) change.after = recorded(state_at(holder, shown->path));
    if (change.before == change.after) return std::nullopt;
    const auto status = original.status(path);
    change.raced =
        change.before.has_content() && (!status || stamp_of(*status).changed_ns > started_ns_);
    store(change.before, original, path);
    if (shown) store(change.after, holder, shown->path);
    return change;
  }

  void store(const FileState& state, TreeCursor& tree, const std::string& path) const {
    const std::string name = path_in(kChangesContents, state.digest);
    if (!state.has_content() || path_exists(name, folder_.get())) return;
    const Fd file = open_file(name, O_WRONLY | O_CREAT | O_EXCL, 0600, folder_.get());
    if (S_ISLNK(state.mode)) return write_all(file.get(), tree.link_target(path));
    struct stat status {};
    const Fd from = tree.open(path, status);
    copy_content(from.get(), file.get(), status.st_size);
  }

  Fd folder_;
  int64_t started_ns_;
  WorkspaceCopy copy_;
  const HostFacts& facts_;
  HoleBudget holes_;
  Paths too_sparse_;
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
