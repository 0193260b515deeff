#include "host/mounts.hpp"

#include "base/file.hpp"

namespace cordon {
namespace {

// The kernel writes a space, a tab, a newline and a backslash as three octal digits.
std::string unescape(std::string_view field) {
  std::string result(field);
  for (size_t at = 0; (at = result.find('\\', at)) != kNotFound && at + 3 < result.size(); ++at) {
    const int byte = (result[at + 1] & 3) << 6 | (result[at + 2] & 7) << 3 | (result[at + 3] & 7);
    result.replace(at, 4, 1, static_cast<char>(byte));
  }
  return result;
}

}  // namespace

std::vector<HostMount> parse_mountinfo(std::string_view text) {
  std::vector<HostMount> mounts;
  for (const auto line : split(text, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 9) continue;
    const auto dash = std::find(fields.begin() + 6, fields.end(), "-");
    if (fields.end() - dash < 3) continue;
    mounts.push_back({unescape(fields[3]), unescape(fields[4]), std::string(dash[1]),
                      std::string(fields.back())});
  }
  return mounts;
}

std::vector<HostMount> host_mounts() {
  return parse_mountinfo(read_all(open_file("/proc/self/mountinfo", O_RDONLY).get(), SIZE_MAX));
}

}  // namespace cordon
