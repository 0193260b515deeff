#include "host/ssh_config.hpp"

#include <fnmatch.h>

#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

using SshFiles = std::map<std::string, std::string>;

void follow_ssh_includes(std::string_view text, Resolver& resolver, SshFiles& files);

void add_ssh_include(const HostPath& file, Resolver& resolver, SshFiles& files) {
  if (!file.is_file() || file.owner.uid != 0 || files.contains(file.real) ||
      (file.mode & (S_IROTH | S_IWGRP | S_IWOTH)) != S_IROTH) {
    return;
  }
  if (const auto text = read_if_regular(file.real))
    follow_ssh_includes(files[file.real] = *text, resolver, files);
}

void follow_ssh_includes(std::string_view text, Resolver& resolver, SshFiles& files) {
  for (const auto whole : split(text, '\n')) {
    if (lowercase(trim(whole).substr(0, 7)) != "include") continue;
    std::string line(trim(whole).substr(7));
    std::ranges::replace_if(
        line, [](char letter) { return contains(std::string_view("\t=\""), letter); }, ' ');
    for (const auto word : split(line, ' ')) {
      if (word.starts_with('#')) break;
      const std::string path =
          word.starts_with('/') ? std::string(word) : join_path("/etc/ssh", word);
      const std::string folder(parent_path(path)), pattern(base_name(path));
      for (const auto& name : list_folder(folder)) {
        if (fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0)
          add_ssh_include(resolver.resolve(folder, name), resolver, files);
      }
    }
  }
}

}  // namespace

SshFiles read_ssh_includes(Resolver& resolver) {
  SshFiles files;
  auto text = read_if_regular("/etc/ssh/ssh_config");
  if (!text) text = read_if_regular("/usr/etc/ssh/ssh_config");
  follow_ssh_includes(text.value_or(""), resolver, files);
  return files;
}

}  // namespace cordon
