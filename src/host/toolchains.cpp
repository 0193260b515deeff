#include "host/toolchains.hpp"

#include <array>
#include <set>
#include <unordered_set>

#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/folder_reader.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

constexpr std::array<std::string_view, 10> kSystemFolders{
    "/usr",   "/etc",   "/bin",    "/sbin",      "/lib",
    "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"};
// Their settings files are listed by their paths.
constexpr std::array<std::string_view, 3> kUsualPrefixes{"/", "/usr", "/usr/local"};
// Everything on a host shares these, so they are never a toolchain's own.
constexpr std::array<std::string_view, 9> kSharedFolders{
    "/tmp", "/var", "/var/tmp", "/run", "/home", "/opt", "/mnt", "/srv", "/dev/shm"};

// The folder that `bin` lies in if its end matches `pattern`, where "*" is any one name.
std::optional<std::string_view> strip_suffix(std::string_view bin, std::string_view pattern) {
  for (; pattern != "."; pattern = parent_path(pattern), bin = parent_path(bin)) {
    const std::string_view name = base_name(pattern);
    if (bin == "/" || (name != "*" && name != base_name(bin))) return std::nullopt;
  }
  return bin;
}

class ToolchainFinder {
 public:
  ToolchainFinder(Resolver& resolver, const Caller& caller, const std::string& workspace)
      : resolver_(resolver), caller_(caller), workspace_(workspace) {}

  ToolchainFacts find(std::string_view search_path) && {
    for (const auto entry : split(search_path, ':')) {
      if (!entry.starts_with('/')) continue;
      const HostPath& bin = resolver_.resolve(normal_path(entry));
      if (!bin.is_folder()) continue;
      bins_.insert(bin.real);
      add_bin(bin, /*trusted=*/true);
    }
    if (!workspace_.empty()) {
      for (const std::string* folder : {&workspace_, &caller_.folder}) {
        if (resolver_.resolve(*folder, "package.json").exists()) facts_.is_npm_project = true;
      }
      for (const char* name : {".venv", "venv"}) {
        const HostPath& bin = resolver_.resolve(workspace_, concat(name, "/bin"));
        if (bin.is_folder()) add_bin(bin, /*trusted=*/false);
      }
    }
    for (const auto& home : tables::toolchain_homes()) add_home(home);
    return std::move(facts_);
  }

 private:
  bool too_wide(std::string_view folder) {
    const auto holds = [&](const std::string& home) {
      return !home.empty() && is_within(resolver_.resolve(home).real, folder);
    };
    const std::string_view parent = parent_path(folder);
    // The home of a user who is not in /etc/passwd is known only by what it holds.
    if ((caller_.account_home.empty() || caller_.variable("SUDO_UID")) && !is_system_path(folder) &&
        resolver_.resolve(folder, ".ssh").exists()) {
      return true;
    }
    return holds(caller_.home) || holds(caller_.account_home) || contains(kSharedFolders, folder) ||
           parent == "/home" || folder == "/root" || is_within(folder, "/proc") ||
           is_within(folder, "/sys") || folder == "/dev";
  }

  // Returns whether the path needs a mount of its own.
  bool admit(const HostPath& path) {
    if (!path.exists() || too_wide(path.real)) return false;
    facts_.links.insert(facts_.links.end(), path.links.begin(), path.links.end());
    return !is_system_path(path.real) && !is_within(path.real, workspace_);
  }

  void add_read(const HostPath& path) {
    if (admit(path)) facts_.read.push_back(path);
  }

  const tables::ToolchainRoot* match_root(std::string_view bin, std::string& root) {
    const auto has = [&](auto mark) { return resolver_.resolve(root, mark).exists(); };
    for (const auto& shape : tables::toolchain_roots()) {
      for (const auto pattern : split(shape.bins, ' ')) {
        root = strip_suffix(bin, pattern).value_or("/");
        if (root == "/" || too_wide(root)) continue;
        if (!shape.at.empty() && resolver_.resolve(caller_.expand(shape.at)).real != root) continue;
        if (!std::ranges::all_of(split(shape.marks, ' '), has)) continue;
        const auto any = split(shape.needs_any, ' ');
        if (any.empty() || std::ranges::any_of(any, has)) return &shape;
      }
    }
    return nullptr;
  }

  void note_root(const tables::ToolchainRoot* shape, const std::string& root) {
    if (!shape) return;
    facts_.roots.push_back(root);
    for (const auto inner : split(shape->inner, ' '))
      facts_.roots.push_back(join_path(root, inner));
  }

  // What the workspace points to is untrusted: it counts only if it is an interpreter's root.
  void add_bin(const HostPath& bin, bool trusted) {
    trusted = trusted && !bin.escapes(workspace_);
    if (is_within(bin.real, workspace_)) {
      if (seen_.insert(bin.real).second) add_virtualenv_base(parent_path(bin.real), false);
      return;
    }
    std::string root;
    if (is_system_path(bin.real)) {
      if (trusted && bin.real == "/usr/local/bin") add_linked_programs(bin);
      const bool is_usual = contains(kUsualPrefixes, parent_path(bin.real));
      if (!is_usual && seen_.insert(bin.real).second) note_root(match_root(bin.real, root), root);
      return add_read(bin);
    }
    const auto* shape = match_root(bin.real, root);
    const bool is_virtualenv = shape && shape->name == "virtualenv";
    if (!trusted && !(shape && (shape->interpreter || is_virtualenv))) return;
    add_read(bin);
    // An earlier command may have made the link, so it brings only what an interpreter needs.
    const bool is_linked = shape && !shape->linked.empty() && bin.passes_link_in(workspace_);
    if (!seen_.insert(concat(shape ? root : bin.real, is_linked ? "/" : "")).second) return;
    for (const auto part : split(is_linked ? shape->linked : shape ? shape->read : "", ' ')) {
      add_read(resolver_.resolve(root, part));
    }
    note_root(shape, root);
    if (is_virtualenv) add_virtualenv_base(root, trusted);
    if (trusted && (!shape || !shape->at.empty())) add_linked_programs(bin);
  }

  void add_virtualenv_base(std::string_view root, bool trusted) {
    if (!resolver_.resolve(root, "pyvenv.cfg").is_file()) return;
    facts_.roots.emplace_back(root);
    const HostPath& python = resolver_.resolve(root, "bin/python");
    if (python.is_file()) add_program(python, trusted);
  }

  // Folders such as ~/bin are mostly symlinks to programs that are installed elsewhere.
  void add_linked_programs(const HostPath& bin) {
    observe(bin.real, Aspect::kContent);
    FolderReader reader(opendir(bin.real.c_str()), bin.real);
    while (const dirent* entry = reader.next()) {
      if (entry->d_type != DT_LNK) continue;
      const HostPath& program = resolver_.resolve(bin.real, entry->d_name);
      if (!program.is_file() || (program.mode & 0111) == 0 || program.escapes(workspace_)) continue;
      if (!is_system_path(program.real)) add_program(program, /*trusted=*/false);
      add_read(program);
    }
  }

  void add_program(const HostPath& program, bool trusted) {
    HostPath bin = resolver_.resolve(std::string(parent_path(program.real)));
    if (!trusted) bin.links = program.links;
    if (trusted) add_read(program);
    add_bin(bin, trusted);
  }

  void add_home(const tables::ToolchainHome& home) {
    std::string folder = home.variable.empty() ? "" : caller_.expand(concat("$", home.variable));
    if (folder.empty()) folder = caller_.expand(home.at);
    if (folder.empty() || !resolver_.resolve(folder).is_folder()) return;
    // Looking for a program takes a call for each folder of PATH, so that comes last.
    const auto exists = [&](auto name) { return resolver_.resolve(folder, name).exists(); };
    if (std::ranges::none_of(split(concat(home.read, " ", home.caches), ' '), exists)) return;
    const auto programs = split(home.programs, ' ');
    const auto is_on_path = [&](std::string_view program) {
      const auto has_it = [&](auto bin) { return path_exists(join_path(bin, program)); };
      return std::any_of(bins_.rbegin(), bins_.rend(), has_it);
    };
    if (!programs.empty() && std::ranges::none_of(programs, is_on_path)) return;
    const auto part = [&](std::string_view name) -> const HostPath* {
      const HostPath& path = resolver_.resolve(folder, name);
      return !path.escapes(workspace_) && admit(path) ? &path : nullptr;
    };
    for (const auto name : split(home.read, ' ')) {
      if (const auto* path = part(name)) facts_.read.push_back(*path);
    }
    for (const auto name : split(home.caches, ' ')) {
      if (const auto* path = part(name); path && path->is_folder()) facts_.caches.push_back(*path);
    }
    for (const auto inner : split(home.inner, ' '))
      facts_.roots.push_back(join_path(folder, inner));
  }

  Resolver& resolver_;
  const Caller& caller_;
  const std::string& workspace_;
  std::set<std::string_view> bins_;
  std::unordered_set<std::string> seen_;
  ToolchainFacts facts_;
};

}  // namespace

bool is_system_path(std::string_view path) { return is_within_any(path, kSystemFolders); }

std::vector<HostPath> system_folders(Resolver& resolver) {
  std::vector<HostPath> folders;
  for (const auto name : kSystemFolders) {
    const HostPath& folder = resolver.resolve(std::string(name));
    if (folder.is_folder()) folders.push_back(folder);
  }
  return folders;
}

ToolchainFacts find_toolchains(Resolver& resolver, const Caller& caller,
                               std::string_view search_path, const std::string& workspace) {
  return ToolchainFinder(resolver, caller, workspace).find(search_path);
}

}  // namespace cordon
