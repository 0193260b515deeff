#include "host/launchers.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/fd.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/elf.hpp"
#include "host/toolchains.hpp"

namespace cordon {

Strings launched_by(const std::string& script, const Caller& caller) {
  observe(script, Aspect::kContent);
  const Fd file(open(script.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  std::array<char, 2048> start;
  const ssize_t size = file ? read(file.get(), start.data(), start.size()) : 0;
  const std::string_view text(start.data(), size > 0 ? static_cast<size_t>(size) : 0);
  // Where a program's loader is missing, the search of PATH goes on to the next of that name.
  if (const auto loader = elf_loader(text); loader.starts_with('/') && !is_system_path(loader))
    return {normal_path(loader)};
  if (!text.starts_with("#!")) return {};
  Strings paths;
  for (const auto whole : split(text, '\n')) {
    std::string line(trim(whole));
    std::erase_if(line, [](char c) { return contains(std::string_view("\"'{}"), c); });
    if (whole.data() == text.data()) line.replace(0, 2, "exec ");
    if (!line.starts_with("exec ")) continue;
    const auto words = split(line, ' ');
    for (size_t at = 1; at < words.size(); ++at) {
      const bool is_code =
          at == 1 || words[at - 1] == "-jar" || words[at].find("/node_modules/") != kNotFound;
      const std::string path = is_code ? caller.expand(words[at]) : "";
      if (path.starts_with('/')) paths.push_back(normal_path(path));
    }
  }
  return paths;
}

}  // namespace cordon
