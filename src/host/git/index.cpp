#include "host/git/index.hpp"

#include <sys/mman.h>

#include <climits>
#include <optional>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

// See gitformat-index(5).
constexpr size_t kHeaderSize = 12, kStatusSize = 40, kModeOffset = 24;
constexpr uint32_t kSubmoduleType = 0160000, kExtendedFlag = 0x4000, kLengthMask = 0xfff;

constexpr size_t kLargestIndex = size_t{1} << 30;
constexpr size_t kMostSubmodules = 20'000;
// With room for the files of a git folder beneath it.
constexpr size_t kLongestIndexedPath = PATH_MAX - 512;

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// Version 4 stores a path as how much to cut off the one before, and what to add to that.
size_t take_cut(std::string_view& rest) {
  size_t cut = 0;
  for (bool more = true; more && !rest.empty(); rest.remove_prefix(1)) {
    more = (rest[0] & 0x80) != 0;
    cut = more ? (cut + (rest[0] & 0x7f) + 1) << 7 : cut + rest[0];
  }
  return cut;
}

std::string_view take(std::string_view& rest, size_t size) {
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(taken.size());
  return taken;
}

// The words of a compressed (EWAH) bitmap.
std::string_view take_bitmap(std::string_view& rest) {
  take(rest, 4);
  const std::string_view words = take(rest, big_endian(take(rest, 4)) * 8);
  take(rest, 4);
  return words;
}

// For each of the ascending `ranks`, the position of the set bit that has so many before it.
std::vector<size_t> select_bits(std::string_view words, const std::vector<size_t>& ranks) {
  std::vector<size_t> found;
  size_t position = 0, ones = 0;
  const auto pass = [&](size_t length, bool is_set) {
    while (is_set && found.size() < ranks.size() && ranks[found.size()] - ones < length) {
      found.push_back(position + ranks[found.size()] - ones);
    }
    position += length;
    if (is_set) ones += length;
  };
  while (!words.empty()) {
    // A run of equal words, and then a number of literal ones.
    const uint64_t marker = big_endian(take(words, 8));
    pass((marker >> 1 & UINT32_MAX) * 64, (marker & 1) != 0);
    for (uint64_t left = marker >> 33; left > 0 && !words.empty(); --left) {
      const uint64_t word = big_endian(take(words, 8));
      for (int bit = 0; bit < 64; ++bit) pass(1, (word >> bit & 1) != 0);
    }
  }
  return found;
}

bool has_bit(std::string_view words, size_t position) {
  while (!words.empty()) {
    const uint64_t marker = big_endian(take(words, 8));
    const uint64_t run = (marker >> 1 & UINT32_MAX) * 64, literal = (marker >> 33) * 64;
    if (position < run) return (marker & 1) != 0;
    position -= run;
    take(words, std::min<uint64_t>(position, literal) / 64 * 8);
    if (position < literal) return (big_endian(take(words, 8)) >> position % 64 & 1) != 0;
    position -= literal;
  }
  return false;
}

bool is_empty_blob(std::string_view id) {
  return hex(id) == (id.size() == 20
                         ? "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
                         : "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813");
}

template <typename Visit>
void for_each_extension(std::string_view rest, size_t hash_size, Visit visit) {
  while (rest.size() >= 8 + hash_size) {
    const std::string_view name = take(rest, 4);
    visit(name, take(rest, big_endian(take(rest, 4))));
  }
}

// Where the index tells git's threads to start reading.
class Shortcuts {
 public:
  Shortcuts(std::string_view index, size_t hash_size) {
    // Git looks for it with the size that it has under SHA-1, whatever the repository's hash.
    const size_t size = 12 + 20 + hash_size;
    constexpr std::string_view kNameAndSize("EOIE\0\0\0\x18", 8);
    if (index.size() >= size && index.substr(index.size() - size).starts_with(kNameAndSize)) {
      extensions_ = big_endian(index.substr(index.size() - size + 8, 4));
    }
    if (!extensions_ || *extensions_ > index.size()) return;
    for_each_extension(index.substr(*extensions_), hash_size, [&](auto name, auto content) {
      if (name != "IEOT" || !blocks_.empty()) return;
      take(content, 4);
      blocks_ = content;
    });
  }

  // For each entry in turn. Each thread starts with no earlier path to build on.
  void pass_entry(size_t position, size_t offset, bool builds_on_a_path) {
    while (position == next_block_ && !blocks_.empty()) {
      mislead_ = big_endian(take(blocks_, 4)) != offset || builds_on_a_path || mislead_;
      next_block_ += big_endian(take(blocks_, 4));
    }
  }

  bool mislead(size_t end_of_entries) const {
    return mislead_ || !blocks_.empty() || extensions_.value_or(end_of_entries) != end_of_entries;
  }

 private:
  std::optional<size_t> extensions_;
  std::string_view blocks_;  // pairs of an offset and a number of entries
  size_t next_block_ = 0;
  bool mislead_ = false;
};

// `nameless` are the positions of the submodules that take their names from the shared index.
void read_extensions(std::string_view rest, size_t hash_size, const std::vector<size_t>& nameless,
                     IndexSummary& summary) {
  for_each_extension(rest, hash_size, [&](std::string_view name, std::string_view content) {
    if (name != "link") return;
    summary.shared_index = "sharedindex." + hex(take(content, hash_size));
    summary.deleted = take_bitmap(content);
    summary.replaced = select_bits(take_bitmap(content), nameless);
  });
}

// Read where it lies: a large repository's is megabytes long, and every run looks at it.
IndexSummary summarize_file(const std::string& path, size_t hash_size,
                            const std::vector<size_t>& replaced = {},
                            const IndexPaths& wanted = {}) {
  observe(path, Aspect::kContent);
  struct stat status {};
  if (stat(path.c_str(), &status) < 0) expect_absent(path);
  if (!S_ISREG(status.st_mode)) return {};
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) {
    expect_absent(path);
    return {};
  }
  status = status_of(file.get());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  if (size > kLargestIndex) {
    throw Refusal(concat(quote(path), " is larger than 1 GiB"), "remove it, and run: git reset");
  }
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw_errno("read", path);
  IndexSummary summary =
      summarize_index({static_cast<const char*>(start), size}, hash_size, replaced, wanted);
  munmap(start, size);
  if (summary.is_two_faced) {
    throw Refusal(concat(quote(path), " is damaged"), "remove it, and run: git reset");
  }
  return summary;
}

}  // namespace

IndexSummary summarize_index(std::string_view index, size_t hash_size,
                             const std::vector<size_t>& replaced, const IndexPaths& wanted) {
  IndexSummary summary;
  if (index.size() < kHeaderSize || !index.starts_with("DIRC")) return summary;
  const bool is_compressed = big_endian(index.substr(4, 4)) == 4;
  const size_t count = big_endian(index.substr(8, 4)), flags_at = kStatusSize + hash_size;
  std::string_view rest = index.substr(kHeaderSize);
  std::string whole_path;
  std::vector<size_t> nameless;
  Shortcuts shortcuts(index, hash_size);
  summary.is_two_faced = shortcuts.mislead(0);  // until all entries are passed
  for (size_t position = 0; position < count; ++position) {
    const size_t offset = index.size() - rest.size();
    if (rest.size() < flags_at + 4 || summary.submodules.size() > kMostSubmodules) return summary;
    const uint64_t mode = big_endian(rest.substr(kModeOffset, 4));
    const uint64_t flags = big_endian(rest.substr(flags_at, 2));
    const size_t name_at = flags_at + ((flags & kExtendedFlag) != 0 ? 4 : 2);
    rest.remove_prefix(name_at);
    if (is_compressed) {
      whole_path.resize(whole_path.size() - std::min(take_cut(rest), whole_path.size()));
    }
    shortcuts.pass_entry(position, offset, !whole_path.empty());
    const size_t stated = flags & kLengthMask;
    const size_t length = stated == kLengthMask ? rest.find('\0') : stated - whole_path.size();
    if (length >= rest.size()) return summary;
    std::string_view path = rest.substr(0, length);
    if (is_compressed) path = whole_path += path;
    if (wanted.contains(path)) {
      const std::string_view object = index.substr(offset + kStatusSize, hash_size);
      summary.files.push_back({std::string(path), position, is_empty_blob(object),
                               static_cast<uint32_t>(mode), std::string(object)});
    }
    if ((mode & S_IFMT) == kSubmoduleType ||
        std::binary_search(replaced.begin(), replaced.end(), position)) {
      path = path.substr(0, PATH_MAX);
      if (path.empty()) nameless.push_back(position);
      if (!path.empty()) summary.submodules.emplace_back(path.substr(0, path.find('\0')));
    }
    take(rest, is_compressed ? length + 1 : ((name_at + length + 8) & ~7UL) - name_at);
  }
  summary.is_two_faced = shortcuts.mislead(index.size() - rest.size());
  read_extensions(rest, hash_size, nameless, summary);
  return summary;
}

Strings indexed_submodules(const Checkout& checkout) {
  const auto& [tree, git_folder, hash_size] = checkout;
  IndexSummary own = summarize_file(join_path(git_folder, "index"), hash_size);
  Strings paths = std::move(own.submodules);
  if (!own.shared_index.empty()) {
    const auto shared =
        summarize_file(join_path(git_folder, own.shared_index), hash_size, own.replaced);
    paths.insert(paths.end(), shared.submodules.begin(), shared.submodules.end());
  }
  if (paths.size() > kMostSubmodules) {
    throw Refusal(concat(quote(tree), " has more than 20,000 submodules, each to be guarded"),
                  "use --workspace-mode none, and grant the folders that you need");
  }
  for (const auto& path : paths) {
    if (tree.size() + path.size() <= kLongestIndexedPath) continue;
    throw Refusal(concat("the path of a submodule in ", quote(tree), " is too long to be guarded"),
                  "take it out of the index with git rm --cached");
  }
  return paths;
}

std::vector<IndexedFile> indexed_files(const Checkout& checkout, const IndexPaths& wanted) {
  const auto read = [&](const std::string& name) {
    return summarize_file(join_path(checkout.git_folder, name), checkout.hash_size, {}, wanted);
  };
  IndexSummary own = read("index");
  if (own.shared_index.empty()) return std::move(own.files);
  for (const IndexedFile& file : read(own.shared_index).files) {
    if (!has_bit(own.deleted, file.position)) own.files.push_back(file);
  }
  return std::move(own.files);
}

}  // namespace cordon
