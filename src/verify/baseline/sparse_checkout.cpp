#include "verify/baseline/sparse_checkout.hpp"

#include "base/file.hpp"

namespace cordon::verify {

SparseCheckout::SparseCheckout(const Comparison& sides) : base_(sides.base) {
  if (sides.tree.top == sides.repository.folder()) files_ = sides.repository.sparse_files();
  std::erase_if(files_, [&](const auto& file) { return is_covered(file.first, sides.excluded); });
  for (const auto& file : files_) {
    std::string_view path = file.first;
    while (!folder_of(path).empty() && !sides.tree.find(folder_of(path))) path = folder_of(path);
    absent_.emplace(path);
  }
}

void SparseCheckout::correct(Paths& differences) const {
  for (const auto& [path, file] : files_) {
    const auto original = base_.find(path);
    if (original != base_.end() && original->second.id == file.id &&
        original->second.mode == file.mode) {
      differences.erase(path);
    } else if (!file.is_submodule()) {
      differences.insert(path);
    }
  }
}

void SparseCheckout::drop_absent_projects(Checks& checks, const Paths& differences) const {
  const auto is_absent = [&](const Stage& stage) {
    const auto next = differences.lower_bound(stage.dir);
    return is_covered(stage.dir, absent_) &&
           (next == differences.end() || !is_within(*next, stage.dir));
  };
  if (checks.detected.empty() || std::ranges::all_of(checks.stages, is_absent)) return;
  Paths named;
  for (const Stage& stage : checks.stages) {
    if (is_absent(stage) && named.insert(stage.dir).second)
      say(concat(quote(stage.dir), " is outside the sparse checkout, and is not verified"));
  }
  std::erase_if(checks.setup, is_absent);
  std::erase_if(checks.stages, is_absent);
}

CommitFiles SparseCheckout::complete(Paths& differences, const Checks& checks,
                                     const std::function<bool(const std::string&)>& is_test) const {
  // A partial clone has the files of every folder that was ever checked out in it.
  Paths never_fetched;
  for (const auto& [path, file] : files_) {
    if (file.is_missing) never_fetched.emplace(folder_of(path));
  }
  const auto is_in_reach = [&](const std::string& path) {
    const auto holds = [&](const Stage& stage) {
      return stage.dir.empty() || is_within(path, stage.dir);
    };
    return !never_fetched.contains(folder_of(path)) && std::ranges::any_of(checks.stages, holds);
  };
  Paths tests;
  for (const auto& [path, file] : base_) {
    if (is_covered(path, absent_) && !file.is_submodule() && is_in_reach(path) && is_test(path))
      tests.insert(path);
  }
  const bool is_needed = !differences.empty() && !tests.empty();
  std::erase_if(differences, [&](const std::string& path) {
    return is_covered(path, absent_) && !(is_needed && is_in_reach(path));
  });
  if (!is_needed) return {};
  differences.merge(tests);
  CommitFiles files = files_;
  std::erase_if(files, [&](auto& file) { return never_fetched.contains(folder_of(file.first)); });
  return files;
}

}  // namespace cordon::verify
