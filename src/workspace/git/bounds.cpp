#include "workspace/git/bounds.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

class ForeignDataSearch {
 public:
  ForeignDataSearch(const GitFolders& folders, const HostFacts& facts)
      : common_(folders.common.real), facts_(facts) {}

  std::optional<std::string> run() {
    stores_.push_back(common_ + "/objects");
    places_.push_back(common_);
    Paths seen_stores;
    Paths seen_places;
    while (!stores_.empty() || !places_.empty()) {
      // Places first, so that no list of alternates is read through a symlink that is out of
      // bounds.
      const bool is_store = places_.empty();
      Strings& pending = is_store ? stores_ : places_;
      const HostPath& found = resolver_.resolve(pending.back());
      pending.pop_back();
      if (!is_allowed(found.real)) return found.real;
      if (!found.is_folder() || !(is_store ? seen_stores : seen_places).insert(found.real).second)
        continue;
      if (!is_store) {
        add_links(found.real);
      } else if (!add_alternates(found.real)) {
        return found.real + "/info/alternates";
      }
    }
    return std::nullopt;
  }

 private:
  bool is_allowed(const std::string& real) const {
    if (is_within(real, common_)) return true;
    const auto overlaps = [&](const HostPath& hidden) {
      return is_within(real, hidden.real) || is_within(hidden.real, real);
    };
    const auto grants = [&](const FoundGrant& grant) { return is_within(real, grant.source.real); };
    return std::any_of(facts_.grants.begin(), facts_.grants.end(), grants) &&
           std::none_of(facts_.hidden.begin(), facts_.hidden.end(), overlaps) &&
           std::none_of(facts_.credentials.begin(), facts_.credentials.end(), overlaps);
  }

  void add_links(const std::string& folder) {
    // These hold neither objects nor refs, and people do link them elsewhere.
    static const auto others = split("hooks info config modules lfs annex rr-cache svn", ' ');
    // Any other folder at the top may be a working tree, as in a bare repository.
    static const auto data = split("objects refs reftable worktrees logs", ' ');
    // Files are never stamped, since a git at work makes and removes them meanwhile.
    const auto keep = [&](const std::string& path, bool is_folder) {
      const bool is_top = folder == common_ && folder_of(path).empty();
      if (is_folder) return !is_top || contains(data, path);
      std::string file = path_in(folder, path);
      if (!(is_top && contains(others, path)) && read_link(file))
        places_.push_back(std::move(file));
      return false;
    };
    scan_tree(folder, {keep});
  }

  // False if git might read the list in another way.
  bool add_alternates(const std::string& store) {
    const HostPath& list = resolver_.resolve(store, "info/alternates");
    if (!list.exists()) return true;
    const auto text = read_if_regular(list.real);
    if (!text || contains(*text, '\0')) return false;
    for (const auto line : split(*text, '\n')) {
      if (line.starts_with('#')) continue;
      if (line.starts_with('"')) return false;
      // Versions of git differ in whether they fold ".." before they follow symlinks.
      const std::string path = join_path(store, line);
      for (const auto& reading : {path, normal_path(path)}) {
        stores_.push_back(reading);
        places_.push_back(reading);
      }
    }
    return true;
  }

  const std::string common_;
  const HostFacts& facts_;
  Resolver resolver_;
  Strings stores_;  // folders of objects, which may name more
  Strings places_;  // what git may read
};

}  // namespace

std::optional<std::string> foreign_git_data(const GitFolders& folders, const HostFacts& facts) {
  return ForeignDataSearch(folders, facts).run();
}

}  // namespace cordon
