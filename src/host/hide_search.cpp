#include "host/hide_search.hpp"

#include <fnmatch.h>

#include <climits>

#include "base/error.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "base/setup_bounds.hpp"
#include "host/folder_reader.hpp"
#include "policy/hide_pattern.hpp"
#include "policy/policy.hpp"

namespace cordon {
namespace {

constexpr const char* kSpecial = "*?[]\\";
constexpr size_t kMostSearched = 2'000'000;
// A mask needs a path that the kernel takes, also where its folder is shown at another place.
constexpr size_t kLongestFolder = PATH_MAX - 1024;

bool is_plain(std::string_view name) { return name.find_first_of("*?[\\") == kNotFound; }

// What a pattern asks of one name in a path.
struct Part {
  explicit Part(std::string_view name)
      : text(name),
        start(name.substr(0, name.find_first_of(kSpecial))),
        end(name.substr(name.find_last_of(kSpecial) + 1)),
        is_any_depth(name.size() > 1 && name.find_first_not_of('*') == kNotFound) {}

  bool matches(const std::string& name) const {
    return name.starts_with(start) && name.ends_with(end) &&
           fnmatch(text.c_str(), name.c_str(), 0) == 0;
  }

  std::string text;
  std::string start, end;  // plain text, which rules most names out quickly
  bool is_any_depth;
};

struct Pattern {
  std::vector<Part> parts;
  bool wants_folder;
};
using PatternsByFolder = std::map<std::string, std::vector<Pattern>>;

size_t count_shared_names(const std::vector<std::string_view>& names, const Strings& known) {
  size_t most = 0;
  for (const auto& path : known) {
    const auto others = split(path, '/');
    most = std::max<size_t>(most, std::ranges::mismatch(names, others).in1 - names.begin());
  }
  return most;
}

void add_absolute(std::string_view text, const SearchPlaces& places, PatternsByFolder& all) {
  const auto names = split(text, '/');
  const size_t shared = count_shared_names(names, places.known);
  std::string folder = "/";
  Pattern pattern{.wants_folder = text.ends_with('/')};
  for (size_t i = 0; i < names.size(); ++i) {
    if (pattern.parts.empty() && i + 1 < names.size() && (i < shared || is_plain(names[i]))) {
      folder = normal_path(join_path(folder, names[i]));
    } else if (names[i] == "..") {
      throw Refusal(concat("--hide: the pattern ", quote(text), " has '..' after a wildcard"),
                    "write it without");
    } else if (names[i] != ".") {
      pattern.parts.emplace_back(names[i]);
    }
  }
  if (pattern.parts.empty()) return;
  // To hide what is at the top of a folder is to hide all that is in it.
  if (pattern.parts.back().is_any_depth) pattern.parts.back() = Part("*");
  for (std::string_view at = folder; at != "/"; at = parent_path(at)) {
    if (const auto grant = places.moved.find(at); grant != places.moved.end()) {
      all[rebase_path(folder, at, grant->second)].push_back(pattern);
    }
  }
  all[folder].push_back(std::move(pattern));
}

void add_pattern(std::string_view text, const SearchPlaces& places, PatternsByFolder& all) {
  if (text.starts_with('!')) {
    throw Refusal(concat("--hide: ", quote(text), " would take a mask back, which nothing can"),
                  "narrow the other patterns; for a name that starts with '!', write \\!");
  }
  while (text.ends_with(' ') && !text.ends_with("\\ ")) text.remove_suffix(1);
  if (!places.top.empty()) add_absolute(pattern_in(places.top, text), places, all);
  // A slash in front means the top to git and the root to everyone else, so both are searched.
  if (!text.starts_with('/')) return;
  const auto names = split(text, '/');
  if (is_plain(names.at(0)) || count_shared_names(names, places.known) > 0) {
    add_absolute(text, places, all);
  }
}

class Search {
 public:
  Strings run(const PatternsByFolder& all) && {
    for (const auto& [folder, patterns] : all) {
      States states;
      for (const Pattern& pattern : patterns) states.emplace_back(&pattern, 0);
      search(folder, std::move(states));
    }
    std::ranges::sort(found_);
    return std::move(found_);
  }

 private:
  // Each is a pattern, and the part of it that the next name has to match.
  using States = std::vector<std::pair<const Pattern*, size_t>>;

  void add_match(std::string path) {
    if (found_.size() == kMostPaths) {
      throw Refusal("the patterns of --hide match more than 20,000 paths",
                    "hide the folders that hold them instead");
    }
    found_.push_back(std::move(path));
  }

  // Gives each name, and whether it is a folder. The command may open a folder that is closed now.
  std::vector<std::pair<std::string, bool>> list(const std::string& folder) {
    check_setup_time();
    const bool is_in_reach = folder.size() <= kLongestFolder;
    DIR* stream = is_in_reach ? opendir(join_path(folder, ".").c_str()) : nullptr;
    if (!is_in_reach || (!stream && errno == EACCES)) {
      add_match(folder);
      return {};
    }
    std::vector<std::pair<std::string, bool>> entries;
    for (FolderReader reader(stream, folder); const dirent* entry = reader.next();) {
      if (++searched_ > kMostSearched) {
        throw Refusal("the patterns of --hide have more than 2,000,000 files to search",
                      "start each with its folder, as in config/*.key");
      }
      entries.emplace_back(entry->d_name, S_ISDIR(reader.type_of(*entry)));
    }
    return entries;
  }

  void search(const std::string& folder, States states) {
    // "**" may stand for no folder at all.
    for (size_t i = 0, count = states.size(); i < count; ++i) {
      for (auto [pattern, at] = states[i]; pattern->parts[at].is_any_depth;)
        states.emplace_back(pattern, ++at);
    }
    std::ranges::sort(states);
    states.erase(std::unique(states.begin(), states.end()), states.end());
    for (const auto& [name, is_folder] : list(folder)) {
      States beneath;
      bool is_match = false;
      for (const auto& [pattern, at] : states) {
        const Part& part = pattern->parts[at];
        if (part.is_any_depth) {
          if (is_folder && name != ".git") beneath.emplace_back(pattern, at);
        } else if (at + 1 < pattern->parts.size()) {
          if (is_folder && part.matches(name)) beneath.emplace_back(pattern, at + 1);
        } else if (is_folder || !pattern->wants_folder) {
          is_match = is_match || part.matches(name);
        }
      }
      if (is_match) {
        add_match(join_path(folder, name));
      } else if (!beneath.empty()) {
        search(join_path(folder, name), std::move(beneath));
      }
    }
  }

  Strings found_;
  size_t searched_ = 0;
};

}  // namespace

Strings find_hidden_paths(const Strings& patterns, const SearchPlaces& places) {
  if (patterns.size() > kMostHidePatterns) {
    throw Refusal(concat("the policy hides ", patterns.size(), " patterns; the most is 1,000"),
                  "cover them with fewer");
  }
  PatternsByFolder all;
  for (const auto& pattern : patterns) add_pattern(pattern, places, all);
  // A warm sandbox outlasts new files, unless they change this answer.
  return observed([all = std::move(all)] { return Search().run(all); });
}

}  // namespace cordon
