#include "host/shared_libraries.hpp"

#include <climits>
#include <set>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/elf.hpp"
#include "host/launchers.hpp"
#include "host/resolve.hpp"

namespace cordon {
namespace {

class LibrarySearch {
 public:
  explicit LibrarySearch(const HostFacts& facts) : facts_(facts) {
    for (const auto& file : resolver_.matches("/etc/ld.so.conf.d/*")) {
      const std::string text = file.ends_with(".conf") ? read_if_regular(file).value_or("") : "";
      for (const auto line : split(text, '\n')) {
        if (line.starts_with('/')) configured_.emplace_back(trim(line));
      }
    }
  }

  // The words of a shell's script count too.
  Strings run(std::string_view search_path, const Strings& command) && {
    std::string words = join(command, " ");
    std::ranges::replace_if(
        words, [](char c) { return contains(std::string_view(";&|()'\"\n\t"), c); }, ' ');
    if (!command.empty()) add_program(search_path, command.front());
    for (const auto word : split(words, ' ')) add_program(search_path, word);
    return {missing_.begin(), missing_.end()};
  }

 private:
  const HostPath* find(std::string_view folder, std::string_view name) {
    constexpr size_t kMostLookUps = 20'000;
    if (++look_ups_ > kMostLookUps || name.size() >= PATH_MAX) return nullptr;
    const HostPath& file = resolver_.resolve(join_path(facts_.start_folder.real, folder), name);
    return file.is_file() ? &file : nullptr;
  }

  void add_program(std::string_view search_path, std::string_view word) {
    for (const auto folder : split(contains(word, '/') ? "." : search_path, ':')) {
      const HostPath* program = find(folder, word);
      if (!program || (program->mode & 0111) == 0) continue;
      if (!is_shown(program->real)) return;
      add_needs(*program);
      for (const auto& path : launched_by(program->real, facts_.caller)) {
        if (const HostPath* next = find("/", path)) add_needs(*next);
      }
      return;
    }
  }

  void add_needs(const HostPath& file) {
    constexpr size_t kMostFiles = 200;
    if (seen_.size() == kMostFiles || !seen_.insert(file.real).second) return;
    ElfNeeds elf = read_elf(file.real).value_or(ElfNeeds());
    if (elf.loader.starts_with('/') && find("/", elf.loader)) add_library(elf.loader);
    for (std::string& folder : elf.folders) {
      for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
        if (folder.starts_with(origin)) folder.replace(0, origin.size(), parent_path(file.real));
      }
    }
    elf.folders.insert(elf.folders.end(), configured_.begin(), configured_.end());
    for (const auto& name : elf.needed) {
      std::string chosen;
      // The loader passes over what it cannot see, and takes a later library of that name.
      for (const auto& folder : elf.folders) {
        const HostPath* library = folder.starts_with('/') ? find(folder, name) : nullptr;
        if (!library) continue;
        const bool is_there = is_shown(library->real);
        if (is_there || chosen.empty()) chosen = join_path(folder, name);
        if (is_there) break;
      }
      if (!chosen.empty()) add_library(chosen);
    }
  }

  // A grant of the path that the program names brings the symlinks on the way too.
  void add_library(const std::string& named) {
    const HostPath& library = resolver_.resolve(named);
    if (is_system_path(library.real)) return;
    if (!is_shown(library.real) && read_elf(library.real) && !is_closed(library.real)) {
      const bool is_direct = resolver_.resolve(normal_path(named)).real == library.real;
      const bool may_name_it =
          is_direct && !(facts_.workspace && library.passes_link_in(facts_.workspace->real));
      const std::string path = may_name_it ? normal_path(named) : library.real;
      const std::string folder(parent_path(path));
      const std::string& real = resolver_.resolve(folder).real;
      // A folder that holds more than libraries is too much to suggest.
      const bool is_narrow = is_within(library.real, real) && !is_closed(real) &&
                             why_unfit(real, facts_.caller, resolver_).empty();
      missing_.insert(is_narrow ? folder : path);
    }
    add_needs(library);
  }

  bool is_closed(const std::string& path) const {
    const auto overlaps = [&](const HostPath& closed) {
      return is_within(path, closed.real) || is_within(closed.real, path);
    };
    return std::ranges::any_of(facts_.credentials, overlaps) || is_within_any(path, facts_.hidden);
  }

  bool is_shown(const std::string& path) const {
    const auto grants_it = [&](const FoundGrant& grant) {
      return is_within(path, grant.source.real);
    };
    return is_system_path(path) || (facts_.workspace && is_within(path, facts_.workspace->real)) ||
           is_within_any(path, facts_.toolchains.read) ||
           is_within_any(path, facts_.toolchains.caches) ||
           std::ranges::any_of(facts_.grants, grants_it);
  }

  const HostFacts& facts_;
  Resolver resolver_;
  Strings configured_;  // the folders of the loader's cache
  std::set<std::string> seen_, missing_;
  size_t look_ups_ = 0;
};

}  // namespace

Strings missing_library_folders(const Policy& policy, const HostFacts& facts,
                                const Strings& command) {
  if (policy.image) return {};
  return LibrarySearch(facts).run(search_path(policy, facts.caller), command);
}

void name_missing_libraries(const Policy& policy, const HostFacts& facts,
                            const Strings& command) try {
  constexpr size_t kMostNamed = 10;
  Strings folders = missing_library_folders(policy, facts, command);
  folders.resize(std::min(folders.size(), kMostNamed));
  std::string options;
  for (const auto& folder : folders) options += " --read " + shell_quote(folder);
  if (options.empty()) return;
  say("a program needs a loader or libraries that lie outside its installation; add" + options);
} catch (const std::runtime_error&) {
  // A hint is not worth the run's outcome.
}

}  // namespace cordon
