#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/line_diff.hpp"
#include "workspace/git/plumbing.hpp"
#include "workspace/tree.hpp"

// Git makes the patch, from pairs of commits in a repository that holds only the changed files.
// Git holds both sides of a file in memory, with some 50 bytes more for each line. Where that would
// be too much, write_large_patches() writes the same format in fixed memory.
namespace cordon {
namespace {

using namespace std::string_view_literals;

// A side that has no content reads as an empty file.
FileWindow window_on(const KeptChanges& kept, const FileState& state) {
  if (!state.has_content()) return {};
  return {kept.open_content(state.digest),
          static_cast<uint64_t>(kept.contents().at(state.digest).st_size)};
}

std::string name_in_patch(std::string_view prefix, std::string_view path) {
  const std::string name = concat(prefix, path);
  const std::string quoted = c_quoted(name);
  return quoted.size() == name.size() + 2 && !contains(name, ' ') ? name : quoted;
}

// The bytes of a binary patch: lines of up to 52, in git's base 85.
class Base85Lines {
 public:
  explicit Base85Lines(const PatchSink& sink) : sink_(sink) {}

  void add(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, kLine - held_.size());
      held_ += part;
      bytes.remove_prefix(part.size());
      if (held_.size() == kLine) flush();
    }
  }

  void flush() {
    constexpr std::string_view kDigits =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    if (held_.empty()) return;
    std::string line(1, kDigits[9 + held_.size()]);
    held_.resize((held_.size() + 3) / 4 * 4);
    for (size_t at = 0; at < held_.size(); at += 4) {
      uint32_t group = 0;
      for (size_t i = 0; i < 4; ++i) group = group << 8 | static_cast<uint8_t>(held_[at + i]);
      line.append(5, '0');
      for (size_t i = 1; i <= 5; ++i, group /= 85) line[line.size() - i] = kDigits[group % 85];
    }
    sink_(line + "\n");
    held_.clear();
  }

 private:
  static constexpr size_t kLine = 52;
  const PatchSink& sink_;
  std::string held_;
};

// Writes the file as a zlib stream (RFC 1950) of blocks that are stored as they are.
void write_literal(FileWindow& file, const PatchSink& sink) {
  constexpr size_t kBlock = 32768;
  constexpr uint64_t kModulus = 65521;
  sink(concat("literal ", file.size(), "\n"));
  Base85Lines lines(sink);
  lines.add("\x78\x01");
  uint64_t sum = 1, sum_of_sums = 0;
  for (uint64_t offset = 0; offset < file.size();) {
    const std::string_view block = file.at(offset).substr(0, kBlock);
    const size_t size = block.size();
    lines.add(std::string{'\0', static_cast<char>(size), static_cast<char>(size >> 8),
                          static_cast<char>(~size), static_cast<char>(~size >> 8)});
    lines.add(block);
    for (const char byte : block) sum_of_sums += sum += static_cast<uint8_t>(byte);
    sum %= kModulus;
    sum_of_sums %= kModulus;
    offset += size;
  }
  lines.add("\x01\0\0\xff\xff"sv);
  lines.add(std::string{static_cast<char>(sum_of_sums >> 8), static_cast<char>(sum_of_sums),
                        static_cast<char>(sum >> 8), static_cast<char>(sum)});
  lines.flush();
  sink("\n");
}

std::string blob_id(const FileState& state, FileWindow& file) {
  if (!state.has_content()) return std::string(40, '0');
  Hasher hasher = blob_hasher(/*sha256=*/false, file.size());
  file.for_each_piece([&](std::string_view piece) { hasher.add(piece); });
  return hasher.finish_hex();
}

// This is git's rule.
bool is_binary(FileWindow& file) { return contains(file.at(0).substr(0, 8000), '\0'); }

// Both sides are of one kind, or one is absent.
void write_file(const KeptChanges& kept, const std::string& old_path, const Change& change,
                const PatchSink& sink) {
  const auto& [path, before, after, raced] = change;
  const std::string old_name = name_in_patch("a/", old_path), new_name = name_in_patch("b/", path);
  std::string facts;
  if (!before.has_content()) {
    facts = concat("new file mode ", after.git_mode(), "\n");
  } else if (!after.has_content()) {
    facts = concat("deleted file mode ", before.git_mode(), "\n");
  } else if (std::string_view(before.git_mode()) != after.git_mode()) {
    facts = concat("old mode ", before.git_mode(), "\nnew mode ", after.git_mode(), "\n");
  }
  if (old_path != path) {
    facts += concat("similarity index 100%\nrename from ", name_in_patch("", old_path),
                    "\nrename to ", name_in_patch("", path), "\n");
  }
  if (facts.empty() && before.digest == after.digest) return;
  sink(concat("diff --git ", old_name, " ", new_name, "\n", facts));
  FileWindow old_file = window_on(kept, before), new_file = window_on(kept, after);
  if (before.digest == after.digest || old_file.size() + new_file.size() == 0) return;
  if (is_binary(old_file) || is_binary(new_file)) {
    sink(concat("index ", blob_id(before, old_file), "..", blob_id(after, new_file),
                "\nGIT binary patch\n"));
    write_literal(new_file, sink);
    return write_literal(old_file, sink);
  }
  sink(concat("--- ", before.has_content() ? old_name : "/dev/null", "\n+++ ",
              after.has_content() ? new_name : "/dev/null", "\n"));
  write_hunks(old_file, new_file, sink);
}

// Tells whether a side has more than 8 MiB or 250,000 lines.
bool is_too_large_for_git(const KeptChanges& kept, const Change& change) {
  constexpr off_t kMostBytes = off_t{8} << 20, kMostLines = 250'000;
  const auto is_large = [&](const FileState& state) {
    const off_t size = state.has_content() ? kept.contents().at(state.digest).st_size : 0;
    if (size <= kMostLines || size > kMostBytes) return size > kMostBytes;
    FileWindow file = window_on(kept, state);
    off_t lines = 0;
    file.for_each_piece([&](std::string_view piece) { lines += std::ranges::count(piece, '\n'); });
    return lines > kMostLines;
  };
  return is_large(change.before) || is_large(change.after);
}

void write_large_patches(const KeptChanges& kept, const std::vector<const Change*>& changes,
                         const PatchSink& sink) {
  std::multimap<std::string_view, const Change*> removed;  // by digest
  for (const Change* change : changes) {
    if (!change->after.has_content()) removed.emplace(change->before.digest, change);
  }
  for (const Change* change : changes) {
    const auto& [path, before, after, raced] = *change;
    if (!after.has_content()) continue;
    const auto origin = before.has_content() ? removed.end() : removed.find(after.digest);
    if (origin != removed.end()) {
      write_file(kept, origin->second->path, {path, origin->second->before, after}, sink);
      removed.erase(origin);
    } else if (before.has_content() && S_ISLNK(before.mode) != S_ISLNK(after.mode)) {
      write_file(kept, path, {path, before, {}}, sink);
      write_file(kept, path, {path, {}, after}, sink);
    } else {
      write_file(kept, path, *change, sink);
    }
  }
  for (const auto& [digest, change] : removed) write_file(kept, change->path, *change, sink);
}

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

// Escapes the control codes in a patch, which a terminal would obey.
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
    // It prefers whole lines, since half a character would be shown as an escape.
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

// Passes on what git diff-tree prints with these options. Returns the changes that it cannot take.
Batch compare_with_git(KeptChanges& kept, Strings options, const PatchSink& sink) {
  kept.check_contents({&Change::before, &Change::after});
  Batch small, large;
  for (const Change& change : kept.changes().list) {
    (is_too_large_for_git(kept, change) ? large : small).push_back(&change);
  }
  const ScratchFolder scratch;
  const GitPlumbing git({}, scratch.path() + "/git", scratch.path());
  write_all(open_file(git.scratch() + "/config", O_WRONLY | O_APPEND).get(), kThrowawaySettings);
  const std::string commits = import_changes(kept, small, git, scratch.path());
  options.insert(options.begin(), {"diff-tree", "--stdin", "--no-commit-id", "-r", "-M100%"});
  GitOutput output = git.start(options, memory_file(commits).get());
  for (std::string_view piece; !(piece = output.take(BufferedOutput::kPieceBytes)).empty();) {
    sink(piece);
  }
  return large;
}

struct LineCounts {
  std::string name;
  bool is_binary = false;
  uint64_t added = 0, removed = 0;
};

// Reads what --numstat -z prints. A renamed file has its two names in records of their own.
std::vector<LineCounts> parse_line_counts(std::string_view text) {
  std::vector<LineCounts> files;
  const auto records = split(text, '\0');
  for (size_t i = 0; i < records.size(); ++i) {
    const auto fields = split(records[i], '\t');
    std::string name(records[i].substr(fields.at(0).size() + fields.at(1).size() + 2));
    if (name.empty()) {
      name = concat(records.at(i + 1), " => ", records.at(i + 2));
      i += 2;
    }
    files.push_back({printable(name), fields[0] == "-", parse_unsigned(fields[0]).value_or(0),
                     parse_unsigned(fields[1]).value_or(0)});
  }
  return files;
}

LineCounts count_large_file(const KeptChanges& kept, const Change& change) {
  FileWindow before = window_on(kept, change.before), after = window_on(kept, change.after);
  LineCounts counts{printable(change.path), is_binary(before) || is_binary(after)};
  if (counts.is_binary) return counts;
  bool starts_line = true;
  write_hunks(before, after, [&](std::string_view piece) {
    if (starts_line && piece == "+") ++counts.added;
    if (starts_line && piece == "-") ++counts.removed;
    starts_line = piece.ends_with('\n');
  });
  return counts;
}

std::string counted(uint64_t count, std::string_view thing) {
  return concat(count, " ", thing, count == 1 ? "" : "s");
}

}  // namespace

void write_patch(KeptChanges& kept, int output) {
  BufferedOutput out(output);
  const PatchSink sink = [&](std::string_view bytes) { out.add(bytes); };
  write_large_patches(kept, compare_with_git(kept, {"-p", "--binary"}, sink), sink);
  out.flush();
}

void write_statistics(KeptChanges& kept, int output) {
  constexpr uint64_t kLongestBar = 30;
  constexpr size_t kWidestPadding = 50;
  std::string text;
  const Batch large =
      compare_with_git(kept, {"--numstat", "-z"}, [&](std::string_view piece) { text += piece; });
  std::vector<LineCounts> files = parse_line_counts(text);
  for (const Change* change : large) files.push_back(count_large_file(kept, *change));
  if (files.empty()) return;
  uint64_t most = kLongestBar, added = 0, removed = 0;
  size_t width = 0;
  for (const LineCounts& file : files) {
    most = std::max(most, file.added + file.removed);
    width = std::max(width, std::min(file.name.size(), kWidestPadding));
  }
  const auto bar = [&](uint64_t lines, char sign) {
    return std::string((lines * kLongestBar + most - 1) / most, sign);
  };
  BufferedOutput out(output);
  for (const LineCounts& file : files) {
    const std::string amount =
        concat(file.added + file.removed, " ", bar(file.added, '+'), bar(file.removed, '-'));
    out.add(concat(" ", file.name, std::string(width - std::min(width, file.name.size()), ' '),
                   " | ", file.is_binary ? "Bin" : trim(amount), "\n"));
    added += file.added;
    removed += file.removed;
  }
  out.add(concat(" ", counted(files.size(), "file"), " changed, ", counted(added, "insertion"),
                 "(+), ", counted(removed, "deletion"), "(-)\n"));
  out.flush();
}

}  // namespace cordon
