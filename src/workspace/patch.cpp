#include "base/error.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "workspace/changes.hpp"
#include "workspace/git_runner.hpp"

// Git makes the patch, from pairs of commits in a repository that holds only the changed files.
namespace cordon {
namespace {

std::string c_quoted(std::string_view path) {
  std::string quoted = "\"";
  for (const char byte : path) {
    if (byte == '"' || byte == '\\' || byte == '\n') quoted += '\\';
    quoted += byte == '\n' ? 'n' : byte;
  }
  return quoted + "\"";
}

using Batch = std::vector<const Change*>;

// Git fills a folder in quadratic time, so no commit holds many files. A file that has only moved
// joins the batch that removes it, to be shown as renamed.
std::vector<Batch> in_batches(const std::vector<Change>& changes) {
  constexpr size_t kBatchSize = 500;
  std::multimap<std::string_view, size_t> removed;
  for (size_t i = 0; i < changes.size(); ++i) {
    if (changes[i].before.has_content() && !changes[i].after.has_content())
      removed.emplace(changes[i].before.digest, i);
  }
  std::vector<Batch> batches(changes.size() / kBatchSize + 1);
  for (size_t i = 0; i < changes.size(); ++i) {
    const Change& change = changes[i];
    const auto origin = removed.lower_bound(change.after.digest);
    const bool has_moved = !change.before.has_content() && origin != removed.end() &&
                           origin->first == change.after.digest;
    batches[(has_moved ? origin->second : i) / kBatchSize].push_back(&change);
    if (has_moved) removed.erase(origin);
  }
  return batches;
}

// The input of git fast-import, which answers it with the id of each batch's second commit.
class ImportStream {
 public:
  explicit ImportStream(const std::string& path) : file_(open_file(path, O_RDWR | O_CREAT, 0600)) {}

  void add_contents(const KeptChanges& kept) {
    for (const auto& [digest, status] : kept.contents()) {
      marks_[digest] = ++last_mark_;
      add(concat("blob\nmark :", last_mark_, "\ndata ", status.st_size, "\n"));
      const Fd content = kept.open_content(digest);
      for (off_t left = status.st_size; left > 0;) {
        const std::string piece = read_all(content.get(), std::min<size_t>(left - 1, kBufferBytes));
        if (piece.empty()) throw SystemError(concat("read ", digest), ESTALE);
        add(piece);
        left -= static_cast<off_t>(piece.size());
      }
    }
  }

  void add_batch(const Batch& batch) {
    for (const auto side : {&Change::before, &Change::after}) {
      add(concat("commit refs/heads/main\nmark :", ++last_mark_,
                 "\ncommitter <> 0 +0000\ndata 0\ndeleteall\n"));
      for (const Change* change : batch) {
        const FileState& state = change->*side;
        if (!state.has_content()) continue;
        const bool runs = (state.mode & S_IXUSR) != 0;
        const char* mode = S_ISLNK(state.mode) ? "120000" : runs ? "755" : "644";
        add(concat("M ", mode, " :", marks_.at(state.digest), " ", c_quoted(change->path), "\n"));
      }
      add("\n");
    }
    add(concat("get-mark :", last_mark_, "\n"));
  }

  int finish() {
    write_all(file_.get(), buffer_);
    check(lseek(file_.get(), 0, SEEK_SET), "rewind a file");
    return file_.get();
  }

 private:
  static constexpr size_t kBufferBytes = size_t{1} << 20;

  void add(std::string_view bytes) {
    buffer_ += bytes;
    if (buffer_.size() < kBufferBytes) return;
    write_all(file_.get(), buffer_);
    buffer_.clear();
  }

  Fd file_;
  std::string buffer_;
  std::map<std::string_view, size_t> marks_;  // by digest
  size_t last_mark_ = 0;
};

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

}  // namespace

void write_patch(KeptChanges& kept, int output) {
  kept.check_contents({&Change::before, &Change::after});
  const ScratchFolder scratch;
  const GitRunner git(std::nullopt, scratch.path() + "/git", "", scratch.path());
  ImportStream stream(scratch.path() + "/stream");
  stream.add_contents(kept);
  for (const Batch& batch : in_batches(kept.changes().list)) stream.add_batch(batch);
  const std::string commits = git.run({"fast-import", "--quiet", "--depth=0"}, stream.finish());

  GitOutput patch =
      git.start({"diff-tree", "--stdin", "--no-commit-id", "-p", "--binary", "-M100%"},
                memory_file(commits).get());
  const bool is_terminal = isatty(output) != 0;
  constexpr size_t kPieceBytes = 65536;
  for (std::string_view piece;
       !(piece = is_terminal ? patch.take_until('\n') : patch.take(kPieceBytes)).empty();) {
    write_all(output, is_terminal ? inert(piece) : piece);
  }
}

}  // namespace cordon
