#include "host/mounts.hpp"

#include "base/file.hpp"

namespace cordon {
namespace {

// The kernel writes a space, a tab, a newline and a backslash as three octal digits.
std::string unescape(std::string_view field) {
  std::string result;
  for (size_t i = 0; i < field.size(); ++i) {
    if (field[i] == '\\' && i + 3 < field.size()) {
      result +=
          static_cast<char>((field[i + 1] & 3) << 6 | (field[i + 2] & 7) << 3 | (field[i + 3] & 7));
      i += 3;
    } else {
      result += field[i];
    }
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
