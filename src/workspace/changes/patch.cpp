#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/large_patch.hpp"
#include "workspace/git/plumbing.hpp"
#include "workspace/parallel.hpp"

// Git makes the patch, from pairs of commits in a repository that holds only the changed files.
// large_patch.hpp takes the files that would cost git too much memory.
namespace cordon {
namespace {

// The repository is thrown away, so it need not be small or safe on the disk. Without the limits,
// git would keep all of a pack that it has read mapped.
constexpr const char* kThrowawaySettings =
    "[core]\nfsync = none\npackedGitWindowSize = 8m\npackedGitLimit = 32m\n"
    "[pack]\ncompression = 0\n[fastimport]\nunpackLimit = 0\n";

using Batch = std::vector<const Change*>;

// Git fills a folder in quadratic time, so no commit holds many files. A file that has only moved
// joins the batch that removes it, to be shown as renamed.
std::vector<Batch> in_batches(const Batch& changes) {
  constexpr size_t kBatchSize = 64;
  std::multimap<std::string_view, size_t> removed;
  for (size_t i = 0; i < changes.size(); ++i) {
    if (changes[i]->before.has_content() && !changes[i]->after.has_content())
      removed.emplace(changes[i]->before.digest, i);
  }
  std::vector<Batch> batches(changes.size() / kBatchSize + 1);
  for (size_t i = 0; i < changes.size(); ++i) {
    const Change& change = *changes[i];
    const auto origin = removed.lower_bound(change.after.digest);
    const bool has_moved = !change.before.has_content() && origin != removed.end() &&
                           origin->first == change.after.digest;
    batches[(has_moved ? origin->second : i) / kBatchSize].push_back(&change);
    if (has_moved) removed.erase(origin);
  }
  return batches;
}

// For a terminal, which would obey the control codes in a file.
std::string inert(std::string_view patch) {
  std::string text;
  while (!patch.empty()) {
    const size_t end = std::min(patch.find_first_of("\t\n"), patch.size());
    text += concat(printable(patch.substr(0, end)), patch.substr(end, 1));
    patch.remove_prefix(std::min(end + 1, patch.size()));
  }
  return text;
}

// Collects small writes into large ones.
class BufferedOutput {
 public:
  explicit BufferedOutput(int output) : output_(output), is_terminal_(isatty(output) != 0) {}

  void add(std::string_view bytes) {
    held_ += bytes;
    if (held_.size() < kPieceBytes) return;
    // Whole lines where it can, since half a character would be shown as an escape.
    const size_t end = held_.rfind('\n');
    write(end == std::string::npos ? held_.size() : end + 1);
  }
  void flush() { write(held_.size()); }

  static constexpr size_t kPieceBytes = 65536;

 private:
  void write(size_t bytes) {
    const std::string_view piece = std::string_view(held_).substr(0, bytes);
    write_all(output_, is_terminal_ ? inert(piece) : piece);
    held_.erase(0, bytes);
  }

  int output_;
  bool is_terminal_;
  std::string held_;
};

// The input of git fast-import, which answers it with the id of each batch's second commit.
class ImportStream {
 public:
  // Streams with different numbers share no branch and no pack, so they can be imported at once.
  ImportStream(const KeptChanges& kept, const std::string& folder, size_t number)
      : kept_(kept),
        number_(number),
        file_(open_file(concat(folder, "/stream-", number), O_RDWR | O_CREAT, 0600)) {}

  void add_batch(const Batch& batch) {
    for (const auto side : {&Change::before, &Change::after}) {
      std::string files;
      for (const Change* change : batch) {
        const FileState& state = change->*side;
        if (!state.has_content()) continue;
        files +=
            concat("M ", state.git_mode(), " :", mark_of(state), " ", c_quoted(change->path), "\n");
      }
      out_.add(concat("commit refs/heads/", number_, "\nmark :", ++last_mark_, "\ncommitter <> ",
                      number_, " +0000\ndata 0\ndeleteall\n", files, "\n"));
    }
    out_.add(concat("get-mark :", last_mark_, "\n"));
  }

  int finish() {
    out_.flush();
    check(lseek(file_.get(), 0, SEEK_SET), "rewind a file");
    return file_.get();
  }

 private:
  // Adds the content, the first time.
  size_t mark_of(const FileState& state) {
    const auto [mark, is_new] = marks_.try_emplace(state.digest, last_mark_ + 1);
    if (!is_new) return mark->second;
    FileWindow content = window_on(kept_, state);
    out_.add(concat("blob\nmark :", ++last_mark_, "\ndata ", content.size(), "\n"));
    content.for_each_piece([&](std::string_view piece) { out_.add(piece); });
    return last_mark_;
  }

  const KeptChanges& kept_;
  size_t number_;
  Fd file_;
  BufferedOutput out_{file_.get()};
  std::map<std::string_view, size_t> marks_;  // by digest
  size_t last_mark_ = 0;
};

// The ids of the commits to show, one a line. Naming the contents is most of git's work, so each
// CPU takes a share of the batches.
std::string import_changes(const KeptChanges& kept, const Batch& changes, const GitPlumbing& git,
                           const std::string& folder) {
  constexpr size_t kMostShares = 8;
  const std::vector<Batch> batches = in_batches(changes);
  const size_t shares = std::clamp<size_t>(std::thread::hardware_concurrency(), 1,
                                           std::min(batches.size(), kMostShares));
  Strings commits(shares);
  const auto import_share = [&](size_t share, size_t) {
    ImportStream stream(kept, folder, share);
    const size_t end = batches.size() * (share + 1) / shares;
    for (size_t i = batches.size() * share / shares; i < end; ++i) stream.add_batch(batches[i]);
    commits[share] =
        git.start({"fast-import", "--quiet", "--depth=0"}, stream.finish()).take(SIZE_MAX);
  };
  in_parallel(shares, import_share, /*range=*/1);
  return join(commits, "");
}

}  // namespace

void write_patch(KeptChanges& kept, int output) {
  kept.check_contents({&Change::before, &Change::after});
  Batch small, large;
  for (const Change& change : kept.changes().list) {
    (is_too_large_for_git(kept, change) ? large : small).push_back(&change);
  }
  const ScratchFolder scratch;
  const GitPlumbing git({}, scratch.path() + "/git", scratch.path());
  write_all(open_file(git.scratch() + "/config", O_WRONLY | O_APPEND).get(), kThrowawaySettings);
  const std::string commits = import_changes(kept, small, git, scratch.path());
  GitOutput patch =
      git.start({"diff-tree", "--stdin", "--no-commit-id", "-p", "--binary", "-M100%"},
                memory_file(commits).get());
  BufferedOutput out(output);
  for (std::string_view piece; !(piece = patch.take(BufferedOutput::kPieceBytes)).empty();) {
    out.add(piece);
  }
  write_large_patches(kept, large, [&](std::string_view bytes) { out.add(bytes); });
  out.flush();
}

}  // namespace cordon
