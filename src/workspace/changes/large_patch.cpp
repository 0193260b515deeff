#include "workspace/changes/large_patch.hpp"

#include "workspace/git/plumbing.hpp"

namespace cordon {
namespace {

using namespace std::string_view_literals;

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

// As a zlib stream (RFC 1950) of blocks that are stored as they are.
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
  Hasher hasher(Hasher::kSha1);
  hasher.add(concat("blob ", file.size(), "\0"sv));
  file.for_each_piece([&](std::string_view piece) { hasher.add(piece); });
  return hasher.finish_hex();
}

// By git's rule.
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

}  // namespace

FileWindow window_on(const KeptChanges& kept, const FileState& state) {
  if (!state.has_content()) return {};
  return {kept.open_content(state.digest),
          static_cast<uint64_t>(kept.contents().at(state.digest).st_size)};
}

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

}  // namespace cordon
