#include "host/git_index.hpp"

#include <sys/mman.h>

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
constexpr size_t kLongestPath = 4096;

uint32_t big_endian(std::string_view bytes) {
  uint32_t value = 0;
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

// Read where it lies: a large repository's is megabytes long, and every run looks at it.
IndexSummary summarize_file(const std::string& path, size_t hash_size) {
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
  IndexSummary summary = summarize_index({static_cast<const char*>(start), size}, hash_size);
  munmap(start, size);
  return summary;
}

}  // namespace

IndexSummary summarize_index(std::string_view index, size_t hash_size) {
  IndexSummary summary;
  if (index.size() < kHeaderSize || !index.starts_with("DIRC")) return summary;
  const bool is_compressed = big_endian(index.substr(4, 4)) == 4;
  const size_t flags_at = kStatusSize + hash_size;
  std::string_view rest = index.substr(kHeaderSize);
  std::string whole_path;
  for (uint32_t left = big_endian(index.substr(8, 4)); left > 0; --left) {
    if (rest.size() < flags_at + 4 || summary.submodules.size() > kMostSubmodules) return summary;
    const uint32_t mode = big_endian(rest.substr(kModeOffset, 4));
    const uint32_t flags = big_endian(rest.substr(flags_at, 2));
    const size_t name_at = flags_at + ((flags & kExtendedFlag) != 0 ? 4 : 2);
    rest.remove_prefix(name_at);
    if (is_compressed) {
      whole_path.resize(whole_path.size() - std::min(take_cut(rest), whole_path.size()));
    }
    const size_t stated = flags & kLengthMask;
    const size_t length = stated == kLengthMask ? rest.find('\0') : stated - whole_path.size();
    if (length >= rest.size()) return summary;
    std::string_view path = rest.substr(0, length);
    if (is_compressed) path = whole_path += path;
    if ((mode & S_IFMT) == kSubmoduleType && !path.empty() && path.size() < kLongestPath) {
      summary.submodules.emplace_back(path.substr(0, path.find('\0')));
    }
    const size_t padded = is_compressed ? length + 1 : ((name_at + length + 8) & ~7UL) - name_at;
    rest.remove_prefix(std::min(padded, rest.size()));
  }
  // Extensions: a name, a size, and that many bytes.
  while (rest.size() >= 8 + hash_size) {
    if (rest.starts_with("link"))
      summary.shared_index = "sharedindex." + hex(rest.substr(8, hash_size));
    rest.remove_prefix(std::min(size_t{8} + big_endian(rest.substr(4, 4)), rest.size()));
  }
  return summary;
}

Strings indexed_submodules(const std::string& git_folder, size_t hash_size) {
  auto [paths, shared_index] = summarize_file(join_path(git_folder, "index"), hash_size);
  if (!shared_index.empty()) {
    const Strings more = summarize_file(join_path(git_folder, shared_index), hash_size).submodules;
    paths.insert(paths.end(), more.begin(), more.end());
  }
  if (paths.size() > kMostSubmodules) {
    throw Refusal(concat(quote(git_folder), " has more than 20,000 submodules, each to be guarded"),
                  "use --workspace-mode none, and grant the folders that you need");
  }
  return paths;
}

}  // namespace cordon
