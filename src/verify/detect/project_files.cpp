#include "verify/detect/project_files.hpp"

#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon::verify {

bool has_any_of(std::string_view text, std::string_view words) {
  return std::ranges::any_of(split(words, ' '), [&](auto word) { return has_text(text, word); });
}

bool is_one_of(std::string_view word, std::string_view words) {
  return contains(split(words, ' '), word);
}

std::vector<std::string_view> words_in(std::string_view text, std::string_view signs) {
  std::vector<std::string_view> words;
  for (size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && (std::isalnum(static_cast<unsigned char>(text[end])) != 0 ||
                                 contains(signs, text[end]))) {
      ++end;
    }
    if (end > start) words.push_back(text.substr(start, end - start));
  }
  return words;
}

bool is_aside(std::string_view path) {
  static const auto names = split(
      "doc docs example examples sample samples demo demos bench benchmark benchmarks fixtures "
      "testdata vendor vendored third_party third-party thirdparty 3rdparty deps extern external "
      "subprojects node_modules site-packages venv debian",
      ' ');
  auto folders = split(folder_of(path), '/');
  // Deeper down, such a name may be one of the project's own, as in com/example.
  if (folders.size() > 2) folders.resize(2);
  return std::ranges::any_of(
      folders, [](auto folder) { return folder.starts_with('.') || contains(names, folder); });
}

ProjectFiles::ProjectFiles(const Tree& tree) {
  for (const Entry& entry : tree.entries) {
    if (!entry.is_folder()) paths_.push_back(entry.path);
  }
  load_ = [&tree](const std::string& path) -> std::optional<Content> {
    const Entry* entry = tree.find(path);
    if (entry && entry->is_link()) return Content{TreeCursor(tree.top).link_target(path), true};
    auto bytes = tree.read(path);
    return bytes ? std::optional(Content{std::move(*bytes), false}) : std::nullopt;
  };
}

ProjectFiles::ProjectFiles(const CommitFiles& commit, Repository& repository) {
  for (const auto& file : commit) paths_.push_back(file.first);
  load_ = [&commit, &repository](const std::string& path) -> std::optional<Content> {
    const auto file = commit.find(path);
    if (file == commit.end() || file->second.is_submodule() || file->second.size > kLargestInput) {
      return std::nullopt;
    }
    return Content{repository.read(file->second), S_ISLNK(file->second.mode)};
  };
}

ProjectFiles ProjectFiles::within(const std::string& folder) const {
  if (folder.empty()) return *this;
  ProjectFiles part({}, load_);
  part.folder_ = path_in(folder_, folder);
  auto path = std::upper_bound(paths_.begin(), paths_.end(), folder, PathOrder());
  for (; path != paths_.end() && is_within(*path, folder); ++path) {
    part.paths_.push_back(path->substr(folder.size() + 1));
  }
  return part;
}

bool ProjectFiles::has(std::string_view path) const {
  return std::binary_search(paths_.begin(), paths_.end(), path, PathOrder());
}

bool ProjectFiles::has_folder(std::string_view path) const {
  const auto next = std::upper_bound(paths_.begin(), paths_.end(), path, PathOrder());
  return path.empty() || (next != paths_.end() && is_within(*next, path));
}

bool ProjectFiles::has_any(std::string_view paths) const {
  return std::ranges::any_of(split(paths, ' '), [&](auto path) { return has(path); });
}

std::optional<std::string> ProjectFiles::read(std::string_view path) const {
  constexpr int kMostLinks = 8;
  std::string whole = path_in(folder_, path);
  for (int links = 0; links <= kMostLinks; ++links) {
    auto content = load_(whole);
    if (!content || (content->is_link && content->bytes.starts_with('/'))) break;
    if (!content->is_link) return std::move(content->bytes);
    whole = normal_path(concat("/", folder_of(whole), "/", content->bytes)).substr(1);
  }
  return std::nullopt;
}

std::string ProjectFiles::text(std::string_view path) const {
  std::string bytes = read(path).value_or("");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    bytes = utf8_from_utf16(bytes, bytes.starts_with('\xff'));
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  std::erase(bytes, '\r');
  return bytes;
}

std::vector<std::string_view> ProjectFiles::ending_in(std::string_view endings) const {
  const auto wanted = split(endings, ' ');
  std::vector<std::string_view> found;
  for (const auto path : paths_) {
    const auto matches = [&](auto ending) { return path.ends_with(ending); };
    if (std::ranges::any_of(wanted, matches) && !is_aside(path)) found.push_back(path);
  }
  return found;
}

std::string ProjectFiles::text_of(std::string_view paths) const {
  std::string joined;
  for (const auto path : split(paths, ' ')) {
    if (has(path)) joined += text(path) + "\n";
  }
  return joined;
}

}  // namespace cordon::verify
