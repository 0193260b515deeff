#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon {

struct HostMount {
  std::string root;  // the folder of the file system that is mounted
  std::string path, type, options;
};

std::vector<HostMount> parse_mountinfo(std::string_view text);
// This takes long on a host with many mounts, so a plain run does not call it.
std::vector<HostMount> host_mounts();

}  // namespace cordon
