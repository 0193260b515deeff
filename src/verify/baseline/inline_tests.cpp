#include "verify/baseline/inline_tests.hpp"

#include "verify/baseline/python_docs.hpp"
#include "verify/baseline/test_items.hpp"

namespace cordon::verify {
namespace {

std::optional<BraceLanguage> brace_language_of(std::string_view path) {
  if (path.ends_with(".rs")) return BraceLanguage::kRust;
  return path.ends_with(".zig") ? std::optional(BraceLanguage::kZig) : std::nullopt;
}

bool is_document(std::string_view path) {
  return std::ranges::any_of(split(".md .rst .txt .doctest", ' '),
                             [&](auto ending) { return path.ends_with(ending); });
}

void add_test_names(std::set<std::string>& names, const SourceItems& source,
                    const std::vector<SourceItem>& items) {
  for (const SourceItem& item : items) {
    const bool has_doctest = !docs_of(source, item)[0].tests.empty() && item.key != kInnerKey;
    if (has_doctest || (item.holds_tests && !item.key.starts_with("mod "))) names.insert(item.key);
    add_test_names(names, source, item.children);
  }
}

std::set<std::string> test_names_in(const ProjectFiles& files, const std::string& path) {
  const std::string text = files.read(path).value_or("");
  const SourceItems source(text, brace_language_of(path).value_or(BraceLanguage::kRust));
  std::set<std::string> names;
  add_test_names(names, source, source.items);
  return names;
}

}  // namespace

InlineTests::InlineTests(const ProjectFiles& base, const ProjectFiles& change,
                         const Paths& differences, const Checks& checks)
    : base_(base), change_(change) {
  Strings deleted, added;
  for (const auto& path : differences) {
    if (!brace_language_of(path)) continue;
    if (!change.has(path)) deleted.push_back(path);
    if (!base.has(path)) added.push_back(path);
    const std::string text = path.ends_with(".rs") ? change.read(path).value_or("") : "";
    const SourceItems source(text, BraceLanguage::kRust);
    add_doctests(doctests_, source, source.items);
  }
  if (!deleted.empty() && !added.empty()) follow_moves(deleted, added);
  if (std::ranges::none_of(differences, is_document)) return;
  Paths folders;
  for (const Stage& stage : checks.stages) {
    const char* settings = "pyproject.toml setup.cfg tox.ini pytest.ini conftest.py Makefile";
    runs_doctest_ |= has_text(stage.run, "doctest") ||
                     (folders.insert(stage.dir).second &&
                      has_text(base.within(stage.dir).text_of(settings), "doctest"));
  }
}

// A file has moved if a new one has most of its tests, by their names.
void InlineTests::follow_moves(const Strings& deleted, const Strings& added) {
  std::map<std::string, std::string> owners;  // empty if several have the name
  std::map<std::string, size_t> counts;
  for (const auto& path : deleted) {
    for (const auto& name : test_names_in(base_, path)) {
      const auto [owner, is_new] = owners.emplace(name, path);
      if (!is_new) owner->second.clear();
    }
  }
  for (const auto& owner : owners) ++counts[owner.second];
  for (const auto& path : added) {
    std::map<std::string, size_t> shared;
    for (const auto& name : test_names_in(change_, path)) {
      const auto owner = owners.find(name);
      if (owner == owners.end() || owner->second.empty()) continue;
      if (++shared[owner->second] * 2 > counts[owner->second]) origins_[path] = owner->second;
    }
  }
}

// Tells whether the base compiles the file, or a module above it, only into its tests.
bool InlineTests::is_rust_test_module(const std::string& path) const {
  const auto has_test_item = [&](const std::string& file, std::string_view key) {
    const std::string text = base_.read(file).value_or("");
    return std::ranges::any_of(SourceItems(text, BraceLanguage::kRust).items, [&](auto& item) {
      return item.is_for_tests && item.key == key && item.children.empty();
    });
  };
  if (has_test_item(path, kInnerKey)) return true;
  std::string_view name = std::string_view(path).substr(0, path.size() - 3);
  if (base_name(name) == "mod") name = folder_of(name);
  for (; !name.empty(); name = folder_of(name)) {
    const std::string_view folder = folder_of(name);
    for (const auto& parent : {concat(folder, ".rs"), path_in(folder, "mod.rs"),
                               path_in(folder, "lib.rs"), path_in(folder, "main.rs")}) {
      if (parent != path && has_test_item(parent, concat("mod ", base_name(name)))) return true;
    }
  }
  return false;
}

bool InlineTests::is_rust_documentation(const std::string& path) const {
  for (std::string_view folder = folder_of(path);; folder = folder_of(folder)) {
    const std::string crate = base_.read(path_in(folder, "src/lib.rs")).value_or("");
    if (has_text(crate, concat(base_name(path), "\")"))) return true;
    if (folder.empty()) return false;
  }
}

bool InlineTests::must_restore(const std::string& path) const {
  if (!base_.has(path)) return false;
  const auto language = brace_language_of(path);
  if (language == BraceLanguage::kRust && is_rust_test_module(path)) return true;
  const auto after =
      language || is_document(path) || path.ends_with(".py") ? change_.read(path) : "";
  if (is_document(path)) {
    const bool is_rust = path.ends_with(".md") && is_rust_documentation(path);
    if (!is_rust && !runs_doctest_) return false;
    const std::string before = base_.read(path).value_or("");
    if (is_rust)
      return !std::ranges::includes(rust_doctests_in(after.value_or("")), rust_doctests_in(before));
    const std::string examples = python_examples_in(before);
    return !examples.empty() && examples != python_examples_in(after.value_or(""));
  }
  // Where the change's tests cannot be told from its code, both go.
  if (!change_.has(path) || (after && (!language || SourceItems(*after, *language).is_understood)))
    return false;
  return language ? !test_names_in(base_, path).empty()
                  : has_text(base_.read(path).value_or(""), ">>>");
}

std::optional<std::string> InlineTests::merge(const std::string& path) const {
  const auto language = brace_language_of(path);
  const auto after = language || path.ends_with(".py") ? change_.read(path) : std::nullopt;
  if (!after) return std::nullopt;
  const auto origin = origins_.find(path);
  const std::string before =
      base_.read(origin == origins_.end() ? path : origin->second).value_or("");
  if (!language) return with_docstrings_of(before, *after);
  const SourceItems base(before, *language), change(*after, *language);
  if (!base.is_understood || !change.is_understood) return std::nullopt;
  return with_test_items_of(base, change, doctests_);
}

}  // namespace cordon::verify
