#include "host/elf.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <map>

#include "base/fd.hpp"

namespace cordon {
namespace {

// These are spelled out, since macOS has no <elf.h>.
constexpr std::string_view kElfStart = "\177ELF\2\1";
constexpr size_t kElfHeaderSize = 64, kSegmentSize = 56, kDynamicEntrySize = 16;
enum SegmentType { kLoad = 1, kDynamic = 2, kInterpreter = 3 };
enum DynamicTag { kLastEntry = 0, kNeeded = 1, kStringTable = 5, kRpath = 15, kRunpath = 29 };

struct Segment {
  uint64_t type, offset, address;
};

uint64_t number_at(std::string_view data, size_t at, size_t size = 8) {
  uint64_t value = 0;
  while (size-- > 0) value = value << 8 | static_cast<unsigned char>(data[at + size]);
  return value;
}

std::vector<Segment> segments_in(std::string_view start) {
  if (start.size() < kElfHeaderSize || !start.starts_with(kElfStart)) return {};
  const std::string_view table =
      start.substr(std::min<uint64_t>(number_at(start, 32), start.size()),
                   kSegmentSize * number_at(start, 56, 2));
  std::vector<Segment> segments;
  for (size_t at = 0; at + kSegmentSize <= table.size(); at += kSegmentSize)
    segments.push_back(
        {number_at(table, at, 4), number_at(table, at + 8), number_at(table, at + 16)});
  return segments;
}

std::string page_at(const Fd& file, uint64_t offset) {
  std::string data(PATH_MAX, '\0');
  const ssize_t got = pread(file.get(), data.data(), data.size(), static_cast<off_t>(offset));
  data.resize(got > 0 ? static_cast<size_t>(got) : 0);
  return data;
}

std::string text_at(const Fd& file, uint64_t offset) {
  const std::string data = page_at(file, offset);
  return data.substr(0, data.find('\0'));
}

}  // namespace

std::string_view elf_loader(std::string_view start) {
  for (const Segment& segment : segments_in(start)) {
    const size_t end = segment.type == kInterpreter ? start.find('\0', segment.offset) : kNotFound;
    if (end != kNotFound) return start.substr(segment.offset, end - segment.offset);
  }
  return "";
}

std::optional<ElfNeeds> read_elf(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  const std::vector<Segment> segments = segments_in(page_at(file, 0));
  if (segments.empty()) return std::nullopt;
  ElfNeeds needs;
  std::string dynamic;
  std::map<uint64_t, uint64_t, std::greater<>> offsets;  // by address
  for (const auto& [type, offset, address] : segments) {
    if (type == kLoad) offsets[address] = offset;
    if (type == kInterpreter) needs.loader = text_at(file, offset);
    if (type == kDynamic) dynamic = page_at(file, offset);
  }
  std::vector<std::pair<uint64_t, uint64_t>> entries;
  uint64_t strings = 0;
  for (size_t at = 0; at + kDynamicEntrySize <= dynamic.size(); at += kDynamicEntrySize) {
    const uint64_t tag = number_at(dynamic, at), value = number_at(dynamic, at + 8);
    if (tag == kLastEntry) break;
    if (tag == kStringTable) strings = value;
    entries.emplace_back(tag, value);
  }
  const auto holder = offsets.lower_bound(strings);
  if (holder == offsets.end()) return needs;
  strings += holder->second - holder->first;
  for (const auto& [tag, value] : entries) {
    if (tag == kNeeded) needs.needed.push_back(text_at(file, strings + value));
    if (tag != kRpath && tag != kRunpath) continue;
    const std::string list = text_at(file, strings + value);
    for (const auto folder : split(list, ':')) needs.folders.emplace_back(folder);
  }
  return needs;
}

}  // namespace cordon
