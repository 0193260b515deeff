// The first byte chooses the parser. NUL separates the parts of the rest.

#include <map>

#include "base/path.hpp"
#include "fuzz.hpp"
#include "verify/baseline/build_files.hpp"
#include "verify/baseline/test_files.hpp"
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

using Parts = std::vector<std::string_view>;

// A path, then patterns.
void try_globs(const Parts& parts) {
  const std::string_view path = parts[0];
  Globs({parts.begin() + 1, parts.end()}).matches(path);
  if (is_safe_path(path)) must_hold(Globs({glob_for(path)}).matches(path));
}

// Paths and contents, in turn. A content that starts with ">" is a symlink's.
void try_detection(const Parts& parts) {
  std::map<std::string_view, std::string_view, PathOrder> contents;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (is_safe_path(parts[i])) contents[parts[i]] = parts[i + 1];
  }
  Parts paths;
  TextByPath links;
  for (const auto& [path, content] : contents) {
    paths.push_back(path);
    if (content.starts_with('>')) links.emplace(path, content.substr(1));
  }
  const ProjectFiles files(paths, [&](const std::string& path) {
    std::optional<ProjectFiles::Content> loaded;
    if (const auto link = links.find(path); link != links.end()) {
      loaded = {link->second, true};
    } else if (const auto file = contents.find(path); file != contents.end()) {
      loaded = {std::string(file->second), false};
    }
    return loaded;
  });
  const Checks checks = detect_checks(
      files, {.setup_is_online = parts.size() % 2 == 1,
              .find_installed = [](const std::string&) { return std::optional<std::string>(); }});
  std::set<std::string> names;
  for (const Stage& stage : checks.stages) {
    must_hold(names.insert(stage.name).second && (stage.dir.empty() || is_safe_path(stage.dir)));
  }
  TestFiles(checks, files, links).link_targets(files);
}

// A name, and two texts.
void try_build_file(const Parts& parts) {
  if (parts.size() < 3) return;
  const auto none = [](std::string_view) { return false; };
  const auto some = [](std::string_view listed) { return listed.starts_with("new"); };
  must_hold(!may_alter_tests(parts[0], {parts[1], none}, {parts[1], none}));
  may_alter_tests(parts[0], {parts[1], none}, {parts[2], some});
}

// What git ls-tree prints.
void try_listing(const Parts& records) {
  CommitFiles listing;
  for (const auto record : records) add_listed(listing, record);
  for (const auto& [path, file] : listing) {
    must_hold(normal_path("/top/" + path) == "/top/" + path);
    for (auto folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
      must_hold(!listing.contains(folder));
    }
  }
}

}  // namespace
}  // namespace cordon::verify

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon::verify;
  if (size < 2) return 0;
  const Parts parts = cordon::split(as_text(data + 1, size - 1), '\0');
  constexpr std::array kParsers{try_globs, try_detection, try_build_file, try_listing};
  if (!parts.empty()) kParsers.at(data[0] % kParsers.size())(parts);
  return 0;
}
