#include "verify/baseline.hpp"

#include <mutex>
#include <span>

#include "workspace/parallel.hpp"

namespace cordon::verify {
namespace {

TestFiles::Links read_links(const Listing& commit, Repository& repository) {
  Listing listed;
  for (const auto& file : commit) {
    if (S_ISLNK(file.second.mode)) listed.insert(file);
  }
  TestFiles::Links links;
  repository.read_each(
      listed, [&](const std::string& path, const Pieces& target) { links[path] = target(); });
  return links;
}

std::optional<Stamp> stamp_at(Copy::Finder& finder, const std::string& path) {
  const auto shown = finder.locate(path);
  return shown ? std::optional(stamp_of(shown->status)) : std::nullopt;
}

// One that is not checked out has no tests to run on either side.
bool has_left_its_commit(const Comparison& sides, const ProjectFiles& change,
                         const std::string& path, const Committed& submodule) {
  const Entry* entry = sides.tree.find(path);
  if (!entry || !entry->is_folder()) return !is_covered(path, sides.unseen);
  if (!change.has_folder(path)) return false;
  auto inner =
      sides.tree.top == sides.repository.folder() ? sides.repository.nested(path) : std::nullopt;
  return !inner || inner->head() != submodule.id;
}

}  // namespace

Baseline compare_with_base(const Comparison& sides, const Checks& checks, const Strings& accept) {
  const ProjectFiles base(sides.base, sides.repository);
  const ProjectFiles change(sides.tree);
  const Paths differences = sides.repository.differences(sides.base, sides.tree);
  TestFiles tests(checks, base, read_links(sides.base, sides.repository));
  tests.note_differences(differences, change);
  const Paths targets = tests.link_targets(change);
  const Globs accepted(accept);
  Baseline baseline;
  for (const auto& path : differences) {
    const auto names = split(path, '/');
    // The second is left out of every tree, the base's too.
    if (contains(names, ".git") || contains(names, "__pycache__")) continue;
    if (is_covered(path, sides.unseen)) continue;
    if (change.has(path)) baseline.changed.insert(path);
    if (change.has(path) && tests.is_test(path)) baseline.changed_tests.insert(path);
    const bool judges = tests.must_restore(path, change);
    if (!judges && !is_covered(path, targets)) continue;
    if (accepted.matches(path)) {
      baseline.accepted.insert(path);
      continue;
    }
    baseline.restored.insert(path);
    if (!judges) baseline.linked.insert(path);
    const auto original = sides.base.find(path);
    if (original != sides.base.end()) baseline.originals.insert(*original);
  }
  for (const auto& [path, file] : sides.base) {
    if (!file.is_submodule() || !tests.is_test(path + "/*")) continue;
    if (!has_left_its_commit(sides, change, path, file)) continue;
    (accepted.matches(path + "/*") ? baseline.accepted : baseline.submodules).insert(path);
  }
  for (const auto& original : baseline.originals) baseline.judges.insert(original.first);
  std::mutex guard;
  in_parallel(change.paths().size(), [&](size_t first, size_t end) {
    for (const auto path : std::span(change.paths()).subspan(first, end - first)) {
      if (baseline.restored.contains(path)) continue;
      if (!tests.is_judge(path) && !targets.contains(path)) continue;
      const std::lock_guard lock(guard);
      baseline.judges.emplace(path);
    }
  });
  return baseline;
}

void Baseline::restore(Copy& copy, Repository& repository, const Paths& kept) const {
  for (const auto& path : restored) {
    if (!kept.contains(path)) copy.remove(path);
  }
  repository.read_each(originals, [&](const std::string& path, const Pieces& content) {
    if (!kept.contains(path)) copy.put(path, originals.at(path).mode, content);
  });
}

TestGuard::TestGuard(const Copy& copy, const Paths& judges) : copy_(copy) {
  Copy::Finder finder(copy);
  Paths folders{""};
  for (const auto& path : judges) {
    // A package manager rebuilds this folder whole.
    if (path.find("node_modules/") != std::string::npos) continue;
    const auto& stamp = stamps_[path] = stamp_at(finder, path);
    if (stamp && S_ISREG(stamp->mode)) files_.push_back(path);
    for (auto folder = folder_of(path); folders.emplace(folder).second;) folder = folder_of(folder);
  }
  for (const auto& folder : folders) {
    for (const auto name : split(kRunnerHooks, ' ')) {
      const std::string path = path_in(folder, name);
      stamps_[path] = stamp_at(finder, path);
    }
  }
}

std::optional<std::string> TestGuard::first_change() const {
  Copy::Finder finder(copy_);
  for (const auto& [path, stamp] : stamps_) {
    if (stamp_at(finder, path) != stamp) return path;
  }
  return std::nullopt;
}

}  // namespace cordon::verify
