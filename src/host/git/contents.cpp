#include "host/git/contents.hpp"

#include <set>

#include "base/error.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/folder_reader.hpp"
#include "host/settings/rebuild.hpp"

namespace cordon {
namespace {

constexpr size_t kLongestReflog = size_t{256} << 10;
constexpr size_t kLongestName = 2048;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return contains(names, name);
}

// HEAD, ORIG_HEAD, MERGE_MSG, BISECT_LOG and the like.
bool is_state_file(std::string_view name) {
  return name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == kNotFound &&
         (name.ends_with("HEAD") || name.ends_with("MSG") || name.starts_with("MERGE_") ||
          name.starts_with("BISECT_") || name == "AUTO_MERGE");
}

// Git would prefer this to the clean filter that a sandbox gives it, and no setting can unset it.
std::string without_annex_process(std::string config) {
  constexpr std::string_view kLine = "\n\tprocess = git-annex filter-process\n";
  if (const size_t at = config.find(kLine); at != kNotFound) config.erase(at, kLine.size() - 1);
  return config;
}

class Lister {
 public:
  Lister(const std::string& top, const std::function<void(const std::string&)>& before_reading)
      : top_(top), before_reading_(before_reading) {}

  std::vector<GitEntry> list() && {
    add_git_folder("");
    return std::move(entries_);
  }

 private:
  std::string on_host(std::string_view name) const { return join_path(top_, name); }

  // Returns 0 if there is no such entry. The entry's folder must be known to be a real one.
  mode_t type_of(std::string_view name) const {
    const std::string path = on_host(name);
    observe(path, Aspect::kEntry);
    return entry_status(path).st_mode & S_IFMT;
  }

  void enter(const std::string& folder) {
    if (entered_.insert(folder).second && before_reading_) before_reading_(on_host(folder));
  }

  // Whether only real folders lead to `name`.
  bool reach(std::string_view name) {
    for (size_t end = 0; (end = name.find('/', end + 1)) != kNotFound;) {
      const std::string folder(name.substr(0, end));
      if (!entered_.contains(folder) && (base_name(folder) == ".." || type_of(folder) != S_IFDIR))
        return false;
      enter(folder);
    }
    return true;
  }

  // Whether the entry has the wanted type. A symlink is listed instead.
  bool find(const std::string& name, mode_t wanted) {
    if (name.size() > kLongestName || !reach(name) || !listed_.insert(name).second) return false;
    const mode_t type = type_of(name);
    if (const auto target = type == S_IFLNK ? read_link(on_host(name)) : std::nullopt) {
      entries_.push_back({name, GitEntry::kSymlink, *target});
    }
    return type == wanted;
  }

  // Returns the whole lines among the file's last `limit` bytes.
  std::optional<std::string> read_end(const std::string& name, size_t limit) {
    if (!find(name, S_IFREG)) return std::nullopt;
    const std::string path = on_host(name);
    observe(path, Aspect::kContent);
    const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) expect_absent(path);
    const struct stat status = file ? status_of(file.get()) : (struct stat){};
    if (!S_ISREG(status.st_mode)) return std::nullopt;
    const bool is_cut = static_cast<size_t>(status.st_size) > limit;
    if (is_cut) check(lseek(file.get(), -static_cast<off_t>(limit), SEEK_END), "read", path);
    std::string text = read_all(file.get(), limit);
    if (is_cut) text.erase(0, text.find('\n') + 1);
    return text;
  }

  void add_text(const std::string& name, size_t limit = kLargestInput) {
    const auto text = read_end(name, limit);
    if (!text) return;
    std::string cleaned = without_url_credentials(*text);
    const bool withholds = cleaned != *text;
    entries_.push_back({name, GitEntry::kText, std::move(cleaned), withholds});
  }

  void add_config(const std::string& name, int depth = 0) {
    const auto text = read_end(name, kLargestInput);
    if (!text) return;
    const Rebuilt rebuilt = rebuild_settings(SettingsFormat::kGit, *text);
    entries_.push_back({name, GitEntry::kText,
                        without_annex_process(rebuilt.withholds ? rebuilt.text : *text),
                        rebuilt.withholds});
    if (depth == kDeepestInclude) return;
    for (const GitSetting& setting : parse_git_config(*text).settings) {
      if (!setting.section.starts_with("include") || setting.key != "path") continue;
      const std::string path =
          normal_path(join_path(parent_path(on_host(name)), setting.value.value_or("")));
      if (path != top_ && is_within(path, top_))
        add_config(path.substr(top_.size() + 1), depth + 1);
    }
  }

  void add_as_it_is(const std::string& name, GitEntry::Kind kind) {
    if (kind == GitEntry::kFile) observe(on_host(name), Aspect::kContent);
    if (find(name, kind == GitEntry::kFolder ? S_IFDIR : S_IFREG)) entries_.push_back({name, kind});
  }

  void add_reflogs(const std::string& prefix) {
    add_text(prefix + "logs/HEAD", kLongestReflog);
    add_text(prefix + "logs/refs/stash", kLongestReflog);
    const auto head = std::find_if(entries_.rbegin(), entries_.rend(),
                                   [&](const auto& one) { return one.name == prefix + "HEAD"; });
    if (head == entries_.rend() || !head->text.starts_with("ref: refs/heads/")) return;
    const std::string log = concat(prefix, "logs/", trim(std::string_view(head->text).substr(5)));
    if (normal_path("/" + log) == "/" + log) add_text(log, kLongestReflog);
  }

  // Without these, git-annex tries to make them. Its credentials are in another folder.
  void add_annex_state(const std::string& prefix) {
    for (const char* name : {"keysdb", "journal"}) add_as_it_is(prefix + name, GitEntry::kFolder);
    for (const char* name : {"index", "index.lck", "keysdb.cache", "keysdb.lck", "sentinal",
                             "sentinal.cache", "mergedrefs", "ignoredrefs"})
      add_as_it_is(prefix + name, GitEntry::kFile);
  }

  bool has_live_hook(const std::string& name) const {
    const auto is_live = [](const std::string& hook) { return !hook.ends_with(".sample"); };
    return std::ranges::any_of(list_folder(on_host(name)), is_live) || type_of(name) == S_IFLNK;
  }

  // A submodule's name may have slashes, so its git folder may lie at any depth.
  void add_git_folders_in(const std::string& folder) {
    if (!find(folder, S_IFDIR)) return;
    enter(folder);
    for (const auto& name : list_folder(on_host(folder))) {
      const std::string child = concat(folder, "/", name);
      if (type_of(child) != S_IFDIR) continue;
      if (const mode_t head = type_of(child + "/HEAD"); head == 0 || head == S_IFDIR) {
        add_git_folders_in(child);
      } else {
        add_git_folder(child);
      }
    }
  }

  void add_git_folder(const std::string& folder) {
    enter(folder);
    const std::string prefix = folder.empty() ? "" : folder + "/";
    Strings names = list_folder(on_host(folder));
    std::ranges::sort(names);
    for (const auto& name : names) {
      const std::string entry = prefix + name;
      if (is_state_file(name) || is_among(name, {"commondir", "gitdir", "locked", "description"})) {
        add_text(entry);
      } else if (is_among(name, {"config", "config.worktree"})) {
        add_config(entry);
      } else if (is_among(name, {"index", "packed-refs", "shallow"}) ||
                 name.starts_with("sharedindex.")) {
        add_as_it_is(entry, GitEntry::kFile);
      } else if (is_among(name, {"objects", "refs", "reftable", "info", "rr-cache", "rebase-merge",
                                 "rebase-apply", "sequencer"}) ||
                 (name == "hooks" && has_live_hook(entry))) {
        add_as_it_is(entry, GitEntry::kFolder);
      } else if (is_among(name, {"lfs", "annex"})) {
        add_as_it_is(entry + "/objects", GitEntry::kFolder);
        if (name == "annex") add_annex_state(entry + "/");
      } else if (name == "logs") {
        add_reflogs(prefix);
      } else if (is_among(name, {"modules", "worktrees"})) {
        add_git_folders_in(entry);
      }
    }
  }

  const std::string& top_;
  const std::function<void(const std::string&)>& before_reading_;
  std::set<std::string> entered_, listed_;
  std::vector<GitEntry> entries_;
};

}  // namespace

std::vector<GitEntry> allowed_git_entries(
    const std::string& git_folder, const std::function<void(const std::string&)>& before_reading) {
  return Lister(git_folder, before_reading).list();
}

}  // namespace cordon
