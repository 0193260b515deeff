#include "verify/baseline/baseline.hpp"

#include <mutex>
#include <span>

#include "verify/baseline/inline_tests.hpp"
#include "verify/baseline/sparse_checkout.hpp"
#include "workspace/git/differences.hpp"
#include "workspace/tree.hpp"

namespace cordon::verify {
namespace {

TextByPath read_links(const CommitFiles& commit, Repository& repository) {
  CommitFiles listed;
  for (const auto& file : commit) {
    // One that a partial clone lacks was never checked out, and so leads no test anywhere.
    if (S_ISLNK(file.second.mode) && !file.second.is_missing) listed.insert(file);
  }
  TextByPath links;
  repository.read_each(
      listed, [&](const std::string& path, const Pieces& target) { links[path] = target(); });
  return links;
}

std::optional<Stamp> stamp_at(TreeCopy::Finder& finder, const std::string& path) {
  const auto shown = finder.locate(path);
  return shown ? std::optional(stamp_of(shown->status)) : std::nullopt;
}

// Adds to the base the files of its submodules of tests. Returns those that it cannot have.
Paths expand_test_submodules(const Comparison& sides, const ProjectFiles& change,
                             const Globs& tests) {
  const bool is_checkout = sides.tree.top == sides.repository.folder();
  Paths lacking;
  for (auto next = sides.base.begin(); next != sides.base.end();) {
    const auto& [name, file] = *next++;
    if (!file.is_submodule() || !tests.matches(name + "/*") || is_covered(name, sides.excluded))
      continue;
    const std::string path = name;
    const Entry* entry = sides.tree.find(path);
    const bool is_folder = entry && entry->is_folder();
    // One that is not checked out has no tests to run on either side.
    if (is_folder && !change.has_folder(path)) continue;
    if (!is_folder || !is_checkout || !sides.repository.expand_submodule(sides.base, path))
      lacking.insert(path);
    next = sides.base.upper_bound(path);
  }
  return lacking;
}

}  // namespace

Baseline compare_with_base(const Comparison& sides, Checks& checks, const Strings& accept) {
  const ProjectFiles change(sides.tree);
  const Paths lacking = expand_test_submodules(sides, change, test_names(checks));
  const ProjectFiles base(sides.base, sides.repository);
  Paths differences = find_differences(sides.base, sides.tree, sides.repository);
  SparseCheckout sparse(sides);
  sparse.correct(differences);
  std::erase_if(differences, [&](const std::string& path) {
    const auto names = split(path, '/');
    // The second is left out of every tree, the base's too.
    return contains(names, ".git") || contains(names, "__pycache__") ||
           is_covered(path, sides.excluded);
  });
  sparse.drop_absent_projects(checks, differences);
  TestFiles tests(checks, base, read_links(sides.base, sides.repository));
  const Globs accepted(accept);
  Baseline baseline{.not_checked_out = sparse.absent()};
  baseline.completion = sparse.complete(differences, checks, [&](const std::string& path) {
    return tests.is_test_input(path) && !accepted.matches(path);
  });
  std::erase_if(baseline.completion, [&](auto& file) { return tests.is_test(file.first); });
  tests.note_differences(differences, change);
  const Paths targets = tests.link_targets(change);
  const InlineTests inline_tests(base, change, differences, checks);
  for (const auto& path : differences) {
    if (change.has(path)) baseline.changed.insert(path);
    const auto role = tests.role_of(path);
    if (change.has(path) && tests.is_test(path)) baseline.changed_tests.insert(path);
    const bool test_inputs = role == TestPrograms::kTest || tests.must_restore(path, change) ||
                             inline_tests.must_restore(path);
    const bool is_whole = test_inputs || role == TestPrograms::kEither || is_covered(path, targets);
    auto merged = is_whole ? std::nullopt : inline_tests.merge(path);
    if (!is_whole && !merged) continue;
    if (accepted.matches(path)) {
      baseline.accepted.insert(path);
      continue;
    }
    baseline.restored.insert(path);
    if (merged) {
      baseline.merged[path] = std::move(*merged);
      continue;
    }
    baseline.completion.erase(path);
    if (!test_inputs) baseline.linked.insert(path);
    const auto original = sides.base.find(path);
    if (original != sides.base.end()) baseline.originals.insert(*original);
  }
  for (const auto& path : lacking) {
    (accepted.matches(path + "/*") ? baseline.accepted : baseline.submodules).insert(path);
  }
  sides.repository.require(baseline.originals);
  for (const auto& original : baseline.originals) baseline.test_inputs.insert(original.first);
  std::mutex guard;
  in_parallel(change.paths().size(), [&](size_t first, size_t end) {
    for (const auto path : std::span(change.paths()).subspan(first, end - first)) {
      if (baseline.restored.contains(path)) continue;
      if (!tests.is_test_input(path) && !targets.contains(path)) continue;
      const std::lock_guard lock(guard);
      baseline.test_inputs.emplace(path);
    }
  });
  return baseline;
}

void Baseline::restore(TreeCopy& copy, Repository& repository, const Paths& kept) const {
  repository.read_each(completion, [&](const std::string& path, const Pieces& content) {
    copy.put(path, completion.at(path).mode, content);
  });
  for (const auto& path : restored) {
    const auto text = merged.find(path);
    const auto found = text == merged.end() ? std::nullopt : copy.locate(path);
    if (found) {
      copy.put(path, S_IFREG | (found->status.st_mode & 0755), in_one_piece(text->second));
    } else if (!kept.contains(path)) {
      copy.remove(path);
    }
  }
  repository.read_each(originals, [&](const std::string& path, const Pieces& content) {
    if (!kept.contains(path)) copy.put(path, originals.at(path).mode, content);
  });
}

TestGuard::TestGuard(const TreeCopy& copy, const Paths& test_inputs) : copy_(copy) {
  TreeCopy::Finder finder(copy);
  Paths folders{""};
  for (const auto& path : test_inputs) {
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
  TreeCopy::Finder finder(copy_);
  for (const auto& [path, stamp] : stamps_) {
    if (stamp_at(finder, path) != stamp) return path;
  }
  return std::nullopt;
}

}  // namespace cordon::verify
