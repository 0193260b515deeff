#include "workspace/keep.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "workspace/changes.hpp"
#include "workspace/parallel.hpp"

namespace cordon {
namespace {

constexpr const char* kIndexDraft = "index.new";

// Sockets, FIFOs and devices are no part of a change.
FileState recorded(FileState state) {
  return S_ISDIR(state.mode) || state.has_content() ? std::move(state) : FileState();
}

bool is_change(const Change& change) {
  const bool is_same_folder = S_ISDIR(change.before.mode) && S_ISDIR(change.after.mode);
  return !is_same_folder && change.before != change.after;
}

// One thread's part in keeping the changes.
class Keeper {
 public:
  Keeper(const Copy& copy, FileDigests& digests, int64_t started_ns, int contents)
      : copy_(copy), digests_(digests), started_ns_(started_ns), contents_(contents) {}

  // Fills in the change at its path, and stores its contents.
  void keep(Change& change) {
    const std::string& path = change.path;
    const auto shown = finder_.locate(path);
    TreeCursor& holder = shown && shown->top == copy_.upper() ? upper_ : original_;
    change.before = recorded(state_at(original_, path, digests_));
    if (shown) change.after = recorded(state_at(holder, shown->path, digests_));
    if (!is_change(change)) return;
    store(change.before, original_, path);
    if (shown) store(change.after, holder, shown->path);
    if (!change.before.has_content()) return;
    const auto status = original_.status(path);
    change.raced = !status || stamp_of(*status).changed_ns > started_ns_;
  }

 private:
  void store(const FileState& state, TreeCursor& tree, const std::string& path) const {
    if (!state.has_content()) return;
    const Fd file(
        openat(contents_, state.digest.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file && errno == EEXIST) return;
    if (!file) throw_errno("keep", path);
    if (S_ISLNK(state.mode)) return write_all(file.get(), tree.link_target(path));
    struct stat status {};
    const Fd from = tree.open(path, status);
    copy_content(from.get(), status, file.get());
  }

  const Copy& copy_;
  FileDigests& digests_;
  int64_t started_ns_;
  int contents_;
  Copy::Finder finder_{copy_};
  TreeCursor original_{copy_.source()}, upper_{copy_.upper()};
};

void fill_in(std::vector<Change>& list, const Copy& copy, int64_t started_ns, int contents,
             Omissions& omitted) {
  FileDigests digests;
  std::mutex guard;
  const auto omit = [&](const Change& change, const char* why) {
    const std::lock_guard lock(guard);
    omitted[change.path] = why;
  };
  in_parallel(list.size(), [&](size_t first, size_t end) {
    Keeper keeper(copy, digests, started_ns, contents);
    for (size_t i = first; i < end; ++i) {
      try {
        keeper.keep(list[i]);
      } catch (const TooSparse&) {
        omit(list[i], "it takes the sparse files past 1 GiB");
      } catch (const SystemError& error) {
        if (error.code() != EACCES) throw;
        omit(list[i], kUnreadable);
      }
    }
  });
}

}  // namespace

Omissions keep_changes(const Copy& copy, const Paths& skipped, int64_t started_ns, int folder) try {
  Omissions omitted;
  Changes changes{copy.source()};
  for (const auto& path : copy.touched(omitted)) {
    if (is_safe_path(path) && !is_covered(path, skipped)) changes.list.push_back({path});
  }
  check(mkdirat(folder, kChangesContents, 0700), "keep the changes");
  const Fd contents = open_file(kChangesContents, O_RDONLY | O_DIRECTORY, 0, folder);
  fill_in(changes.list, copy, started_ns, contents.get(), omitted);
  // A file that stays has no room for a folder's entries.
  Paths staying;
  for (const auto& omission : omitted) staying.insert(staying.end(), omission.first);
  std::erase_if(changes.list, [&](const Change& change) {
    return !is_change(change) || is_covered(change.path, staying);
  });
  write_all(open_file(kIndexDraft, O_WRONLY | O_CREAT | O_EXCL, 0666, folder).get(),
            changes_text(changes));
  check(renameat(folder, kIndexDraft, folder, kChangesIndex), "keep the changes");
  return omitted;
} catch (...) {
  for (const char* name : {kChangesContents, kIndexDraft}) remove_tree(name, folder);
  throw;
}

}  // namespace cordon
