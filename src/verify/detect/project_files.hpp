#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "workspace/git/repository.hpp"
#include "workspace/tree.hpp"

namespace cordon::verify {

inline bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
// `words` is a list with spaces between.
bool has_any_of(std::string_view text, std::string_view words);
bool is_one_of(std::string_view word, std::string_view words);
// Returns the longest runs of letters, digits and `signs`.
std::vector<std::string_view> words_in(std::string_view text, std::string_view signs);
// Tells whether a path is in a folder of documents, examples, test data or other people's code,
// whose tests are not the project's.
bool is_aside(std::string_view path);

// The files of a working tree or of a commit, to look at. It borrows what it is made from.
class ProjectFiles {
 public:
  struct Content {
    std::string bytes;
    bool is_link;
  };
  using Loader = std::function<std::optional<Content>(const std::string& path)>;
  // `paths` are in PathOrder, without folders.
  ProjectFiles(std::vector<std::string_view> paths, Loader load)
      : paths_(std::move(paths)), load_(std::move(load)) {}
  explicit ProjectFiles(const Tree& tree);
  ProjectFiles(const CommitFiles& commit, Repository& repository);
  // Returns the files in one folder, with paths relative to it.
  ProjectFiles within(const std::string& folder) const;

  const std::vector<std::string_view>& paths() const { return paths_; }
  bool has(std::string_view path) const;
  bool has_folder(std::string_view path) const;
  // `paths` is a list with spaces between.
  bool has_any(std::string_view paths) const;
  // Returns nothing unless it is, or is a symlink in the tree to, a file of at most 16 MiB.
  std::optional<std::string> read(std::string_view path) const;
  // Returns a file as UTF-8 with no byte-order mark and no carriage returns, or else "".
  std::string text(std::string_view path) const;
  // Returns the paths that are not aside and end in one of `endings`, a list with spaces between.
  std::vector<std::string_view> ending_in(std::string_view endings) const;
  // Joins the texts of those of `paths`, a list with spaces between, that exist.
  std::string text_of(std::string_view paths) const;

 private:
  std::vector<std::string_view> paths_;
  std::string folder_;
  Loader load_;
};

}  // namespace cordon::verify
