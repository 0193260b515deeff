#include "host/git/index.hpp"

#include <sys/mman.h>
#ifdef __APPLE__
#include "base/digest.hpp"
#else
#include <sha1.h>
#include <sha2.h>
#endif

#include <array>
#include <bit>
#include <climits>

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
// This leaves room for the files of a git folder beneath the path.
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

// Reads a compressed (EWAH) bitmap one bit at a time. Past its end, every bit is clear.
class Bitmap {
 public:
  // Takes the bitmap from the front of `rest`.
  explicit Bitmap(std::string_view& rest) {
    take(rest, 4);
    words_ = take(rest, big_endian(take(rest, 4)) * 8);
    take(rest, 4);
  }

  bool next() {
    while (bits_left_ == 0) {
      if (words_.empty()) return false;
      word_ = big_endian(take(words_, 8));
      bits_left_ = 64;
      if (literal_words_-- > 0) break;
      // Any other word stands for a run of equal bits, and says how many literal words follow.
      literal_words_ = static_cast<int64_t>(word_ >> 33);
      bits_left_ *= word_ >> 1 & UINT32_MAX;
      word_ = (word_ & 1) != 0 ? UINT64_MAX : 0;
    }
    --bits_left_;
    return (std::exchange(word_, std::rotr(word_, 1)) & 1) != 0;
  }

 private:
  std::string_view words_;
  uint64_t word_ = 0, bits_left_ = 0;
  int64_t literal_words_ = 0;
};

template <typename Visit>
void for_each_extension(std::string_view rest, size_t hash_size, Visit visit) {
  while (rest.size() >= 8 + hash_size) {
    const std::string_view name = take(rest, 4);
    visit(name, take(rest, big_endian(take(rest, 4))));
  }
}

// With index.threads, git starts reading at offsets that two extensions give. Wrong offsets would
// let a hostile index show git other entries than it shows a reader that starts at the top.
class ThreadOffsets {
 public:
  ThreadOffsets(std::string_view index, size_t hash_size) {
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

  // Call it for each entry in turn. A thread's first entry has no earlier path to build on.
  void pass_entry(size_t position, size_t offset, bool builds_on_a_path) {
    while (position == next_block_ && !blocks_.empty()) {
      are_wrong_ = big_endian(take(blocks_, 4)) != offset || builds_on_a_path || are_wrong_;
      next_block_ += big_endian(take(blocks_, 4));
    }
  }

  bool are_wrong(size_t end_of_entries) const {
    return are_wrong_ || !blocks_.empty() || extensions_.value_or(end_of_entries) != end_of_entries;
  }

 private:
  std::optional<size_t> extensions_;
  std::string_view blocks_;  // pairs of an offset and a number of entries
  size_t next_block_ = 0;
  bool are_wrong_ = false;
};

// The file is mapped, because a large repository's is megabytes long and every run reads it.
class IndexFile {
 public:
  explicit IndexFile(std::string path) : path_(std::move(path)) {
    observe(path_, Aspect::kContent);
    struct stat status {};
    if (stat(path_.c_str(), &status) < 0) expect_absent(path_);
    if (!S_ISREG(status.st_mode)) return;
    const Fd file(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file) expect_absent(path_);
    size_ = file ? static_cast<size_t>(status_of(file.get()).st_size) : 0;
    if (size_ > kLargestIndex) refuse(" is larger than 1 GiB");
    if (size_ > 0) start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start_ == MAP_FAILED) throw_errno("read", path_);
  }
  IndexFile(const IndexFile&) = delete;
  IndexFile& operator=(const IndexFile&) = delete;
  ~IndexFile() {
    if (start_) munmap(start_, size_);
  }

  std::string_view parse(size_t hash_size, const EntryVisitor& visit) const {
    const auto link = parse_index({static_cast<const char*>(start_), size_}, hash_size, visit);
    if (!link) refuse(" is damaged");
    return *link;
  }

 private:
  [[noreturn]] void refuse(const char* why) const {
    throw Refusal(quote(path_) + why, "remove it, and run: git reset");
  }

  std::string path_;
  void* start_ = nullptr;
  size_t size_ = 0;
};

// A split index holds only what differs from a shared one: new entries, and two bitmaps of the
// shared entries that it deletes and replaces.
void for_each_entry(const Checkout& checkout, const EntryVisitor& visit) {
  const IndexFile own(join_path(checkout.git_folder, "index"));
  std::vector<IndexEntry> replacements;
  std::string_view link = own.parse(checkout.hash_size, [&](const IndexEntry& entry) {
    entry.path.empty() ? replacements.push_back(entry) : visit(entry);
  });
  if (link.empty()) return;
  const IndexFile shared(
      join_path(checkout.git_folder, "sharedindex." + hex(take(link, checkout.hash_size))));
  Bitmap deleted(link), replaced(link);
  auto next = replacements.begin();
  shared.parse(checkout.hash_size, [&](const IndexEntry& entry) {
    const IndexEntry& newest = replaced.next() && next != replacements.end() ? *next++ : entry;
    if (!deleted.next()) visit({entry.path, newest.mode, newest.object});
  });
}

// Returns whether the entry's object is a file with exactly this content.
bool is_named_by(const IndexedFile& entry, std::string_view content) {
  const std::string blob = concat("blob ", content.size(), std::string(1, '\0'), content);
  const bool is_sha256 = entry.object.size() == 32;
#ifdef __APPLE__
  const Digest name = Hasher(is_sha256 ? Hasher::kSha256 : Hasher::kSha1).add(blob).finish();
  return entry.object == std::string_view(name.data(), entry.object.size());
#else
  // This is libmd, because linking OpenSSL would slow the start of every run.
  std::array<char, SHA256_DIGEST_STRING_LENGTH> name{};
  const auto digest = is_sha256 ? SHA256Data : SHA1Data;
  digest(reinterpret_cast<const uint8_t*>(blob.data()), blob.size(), name.data());
  return hex(entry.object) == name.data();
#endif
}

}  // namespace

std::optional<std::string_view> parse_index(std::string_view index, size_t hash_size,
                                            const EntryVisitor& visit) {
  std::string_view link;
  if (index.size() < kHeaderSize || !index.starts_with("DIRC")) return link;
  const bool is_compressed = big_endian(index.substr(4, 4)) == 4;
  const size_t count = big_endian(index.substr(8, 4)), flags_at = kStatusSize + hash_size;
  std::string_view rest = index.substr(kHeaderSize);
  std::string whole_path;
  ThreadOffsets offsets(index, hash_size);
  // Git's threads could go on past the damage at which this reader stops.
  const auto if_damaged = offsets.are_wrong(0) ? std::nullopt : std::optional(link);
  for (size_t position = 0; position < count; ++position) {
    const size_t offset = index.size() - rest.size();
    if (rest.size() < flags_at + 4) return if_damaged;
    const auto mode = static_cast<uint32_t>(big_endian(rest.substr(kModeOffset, 4)));
    const uint64_t flags = big_endian(rest.substr(flags_at, 2));
    const size_t name_at = flags_at + ((flags & kExtendedFlag) != 0 ? 4 : 2);
    rest.remove_prefix(name_at);
    if (is_compressed) {
      whole_path.resize(whole_path.size() - std::min(take_cut(rest), whole_path.size()));
    }
    offsets.pass_entry(position, offset, !whole_path.empty());
    const size_t stated = flags & kLengthMask;
    const size_t length = stated == kLengthMask ? rest.find('\0') : stated - whole_path.size();
    if (length >= rest.size()) return if_damaged;
    std::string_view path = rest.substr(0, length);
    if (is_compressed) path = whole_path += path;
    visit({path, mode, index.substr(offset + kStatusSize, hash_size)});
    take(rest, is_compressed ? length + 1 : ((name_at + length + 8) & ~7UL) - name_at);
  }
  if (offsets.are_wrong(index.size() - rest.size())) return std::nullopt;
  for_each_extension(rest, hash_size, [&](std::string_view name, std::string_view content) {
    if (name == "link") link = content;
  });
  return link;
}

Strings indexed_submodules(const Checkout& checkout) {
  const std::string& tree = checkout.tree;
  Strings paths;
  for_each_entry(checkout, [&](const IndexEntry& entry) {
    if ((entry.mode & S_IFMT) != kSubmoduleType || entry.path.empty()) return;
    if (tree.size() + entry.path.size() > kLongestIndexedPath) {
      throw Refusal("the path of a submodule in " + quote(tree) + " is too long to be guarded",
                    "take it out of the index with git rm --cached");
    }
    if (paths.size() == kMostSubmodules) {
      throw Refusal(quote(tree) + " has more than 20,000 submodules, each to be guarded",
                    "use --workspace-mode none, and grant the folders that you need");
    }
    paths.emplace_back(entry.path.substr(0, entry.path.find('\0')));
  });
  return paths;
}

std::vector<IndexedFile> indexed_files(const Checkout& checkout, const IndexPaths& wanted) {
  std::vector<IndexedFile> files;
  for_each_entry(checkout, [&](const IndexEntry& entry) {
    if (wanted.contains(entry.path))
      files.push_back({std::string(entry.path), entry.mode, std::string(entry.object)});
  });
  return files;
}

std::vector<IndexedFile> tracked_files(const Checkout& checkout, const Strings& paths) {
  IndexPaths wanted;
  for (const auto& path : paths) {
    if (is_within(path, checkout.tree)) wanted.insert(rebase_path(path, checkout.tree, ""));
  }
  auto files = wanted.empty() ? std::vector<IndexedFile>() : indexed_files(checkout, wanted);
  for (IndexedFile& file : files) file.path = join_path(checkout.tree, file.path);
  return files;
}

bool is_as_indexed(const Checkout& checkout, const std::string& path, mode_t mode,
                   std::string_view content) try {
  const mode_t compared = S_ISLNK(mode) ? S_IFMT : S_IFMT | S_IXUSR;
  return std::ranges::any_of(tracked_files(checkout, {path}), [&](const IndexedFile& file) {
    return ((file.mode ^ mode) & compared) == 0 && is_named_by(file, content);
  });
} catch (const Refusal&) {
  return false;  // a damaged index vouches for nothing
}

bool names_content(const IndexedFile& entry, std::string content) {
  if (is_named_by(entry, content)) return true;
  return std::erase(content, '\r') > 0 && is_named_by(entry, content);
}

bool must_stay_as_tracked(const Checkout& checkout, const std::string& path,
                          bool withholds_values) {
  const auto entries = tracked_files(checkout, {path});
  if (entries.empty() || !withholds_values) return !entries.empty();
  const auto content = read_if_regular(path);
  return content && names_content(entries.front(), *content);
}

}  // namespace cordon
