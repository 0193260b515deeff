#include "verify/source_changes.hpp"

#include <mutex>

#include "base/file.hpp"
#include "verify/baseline/test_files.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/system.hpp"

namespace cordon::verify {
namespace {

bool is_editors_file(std::string_view path) {
  static const Globs names({".*.sw[a-px]", "*~", "#*#", ".#*", "4913", "*___jb_*___", ".*.kate-swp",
                            ".goutputstream-*", "*.crswap", ".DS_Store"});
  return names.matches(base_name(path));
}

bool is_log_name(std::string_view path) {
  return path.ends_with(".log") || base_name(path) == "nohup.out";
}

class SourceReview {
 public:
  SourceReview(const SourceTree& sources, Repository& repository)
      : sources_(sources),
        tree_(sources.tree),
        repository_(repository),
        history_(*sources.history),
        names_(history_.read()) {}

  std::optional<std::string> first_change() {
    const std::vector<const Entry*> touched = touched_entries();
    if (touched.empty()) return std::nullopt;
    for (const auto& file : files_fed_by_output(/*in_any_group=*/true))
      add_if_within(logs_, file, tree_.top);
    history_.read();  // what has just been seen to differ has its events by now
    for (const Entry* entry : touched) {
      if (!entry->is_folder() && !is_intact(*entry) && !is_disposable(*entry)) return entry->path;
    }
    for (const Entry* folder : touched) {
      if (folder->is_folder() && !is_never_source(folder->path) && !review_folder(*folder))
        return folder->path.empty() ? "." : folder->path;
    }
    return first_new_source();
  }

 private:
  std::vector<const Entry*> touched_entries() {
    const auto differs = [](TreeCursor& cursor, const Entry& entry) {
      const auto status = cursor.status(entry.path);
      return !status || stamp_of(*status) != entry.stamp;
    };
    std::vector<const Entry*> touched;
    if (differs(cursor_, top_)) touched.push_back(&top_);
    std::mutex guard;
    in_parallel(tree_.top, tree_.entries.size(), [&](TreeCursor& cursor, size_t index) {
      if (!differs(cursor, tree_.entries[index])) return;
      const std::lock_guard lock(guard);
      touched.push_back(&tree_.entries[index]);
    });
    std::ranges::sort(touched, PathOrder(), &Entry::path);
    return touched;
  }

  bool is_never_source(const std::string& path) const {
    return !is_safe_path(path) ? !path.empty()
                               : logs_.contains(path) || is_covered(path, sources_.unwanted) ||
                                     is_stale_output(tree_.top, path);
  }

  // Tells whether what was verified is still the start of the file.
  bool starts_as_it_did(const Entry& entry) {
    if (entry.is_link())
      return Hasher().add(cursor_.link_target(entry.path)).finish() == entry.digest;
    if (!entry.is_file()) return false;
    Hasher hasher;
    hash_content(hasher, cursor_.open(entry.path).get(), entry.stamp.size);
    return hasher.finish() == entry.digest;
  }

  // Tells whether the file is as it was, and has been so all along.
  bool is_intact(const Entry& entry) {
    const auto status = cursor_.status(entry.path);
    const Stamp now = status ? stamp_of(*status) : Stamp();
    if (!status || now.mode != entry.stamp.mode || now.size != entry.stamp.size ||
        !starts_as_it_did(entry)) {
      return false;
    }
    const bool is_known = history_.is_complete(folder_of(entry.path));
    const auto name = names_.find(entry.path);
    if (name == names_.end()) {
      // Only a hard link that is made or removed leaves no event and the same time.
      return now.inode == entry.stamp.inode && now.modified_ns == entry.stamp.modified_ns &&
             (is_known || status->st_nlink > 1);
    }
    // To put another content there and take it back takes two versions.
    const FolderHistory::Name& past = name->second;
    return is_known && past.versions <= 1 &&
           (past.removals == 0 || (past.removals == 1 && is_editors_file(past.renamed_to)));
  }

  bool is_disposable(const Entry& entry) {
    if (is_never_source(entry.path)) return true;
    const auto status = cursor_.status(entry.path);
    const bool is_growing_log = is_log_name(entry.path) && status &&
                                status->st_mode == entry.stamp.mode && starts_as_it_did(entry);
    return (is_growing_log || is_editors_file(entry.path)) &&
           !repository_.index().contains(entry.path);
  }

  // Collects its new names. Returns false if more than those has happened to it.
  bool review_folder(const Entry& folder) {
    const auto status = cursor_.status(folder.path);
    const Stamp now = status ? stamp_of(*status) : Stamp();
    const auto own = names_.find(folder.path);
    if (now.inode != folder.stamp.inode || now.mode != folder.stamp.mode ||
        (own != names_.end() && own->second.removals > 0)) {
      return false;
    }
    bool is_explained = now.modified_ns == folder.stamp.modified_ns;
    for (const auto& name : list_folder(".", cursor_.folder(folder.path))) {
      const std::string path = path_in(folder.path, name);
      if (tree_.find(path) || sources_.installed.contains(path)) continue;
      const auto found = cursor_.status(path);
      is_explained |= found && stamp_of(*found).changed_ns >= now.modified_ns;
      if (found) add_new(path, S_ISDIR(found->st_mode));
    }
    for (auto name = names_.upper_bound(folder.path); name != names_.end(); ++name) {
      const auto& [path, past] = *name;
      if (!folder.path.empty() && !is_within(path, folder.path)) break;
      if (folder_of(path) != folder.path) continue;
      is_explained |= history_.is_complete(folder.path);
      if (sources_.installed.contains(path) && past.removals > 0) return false;
      // A draft is judged under the name that it was given in the end.
      if (tree_.find(path) || sources_.installed.contains(path) || !past.renamed_to.empty())
        continue;
      add_new(path, past.is_folder);
    }
    // The times of a folder can be set, and then nothing has happened in it.
    return is_explained || (own != names_.end() && history_.is_complete(folder.path));
  }

  void add_new(const std::string& path, bool is_folder) {
    if (is_never_source(path) || is_covered(path, sources_.left_out)) return;
    if (is_folder || (!is_editors_file(path) && !is_log_name(path))) new_[path] = is_folder;
  }

  // It goes down one level at a time, so as not to look into a folder that is ignored whole.
  std::optional<std::string> first_new_source() {
    while (!new_.empty()) {
      const PathKinds paths = std::exchange(new_, {});
      const Paths ignored = repository_.ignored_among(paths);
      for (const auto& [path, is_folder] : paths) {
        // An overlay shows it, and a runner would obey it.
        if (contains(split(kRunnerHooks, ' '), base_name(path))) return path;
        if (ignored.contains(path)) continue;
        if (!is_folder || cursor_.folder(path) < 0) return path;
        for (const auto& name : list_folder(".", cursor_.folder(path))) {
          const std::string inner = path_in(path, name);
          if (const auto found = cursor_.status(inner)) add_new(inner, S_ISDIR(found->st_mode));
        }
      }
    }
    return std::nullopt;
  }

  const SourceTree& sources_;
  const Tree& tree_;
  Repository& repository_;
  FolderHistory& history_;
  const FolderHistory::Names& names_;
  const Entry top_{"", tree_.top_stamp};
  TreeCursor cursor_{tree_.top};
  Paths logs_;
  PathKinds new_;
};

}  // namespace

std::optional<std::string> first_source_change(const SourceTree& sources, Repository& repository) {
  // A commit was checked out into a folder of Cordon's own.
  if (!sources.history) return std::nullopt;
  return SourceReview(sources, repository).first_change();
}

}  // namespace cordon::verify
