#include "host/toolchains.hpp"

#include <array>
#include <set>
#include <span>
#include <unordered_set>

#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/certificates.hpp"
#include "host/folder_reader.hpp"
#include "host/launchers.hpp"
#include "host/resolve.hpp"
#include "host/row_search.hpp"
#include "host/settings/rebuild.hpp"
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

// Vendors' packages link these from /usr/bin to /opt. That folder is too large to read whole.
constexpr std::array<std::string_view, 6> kVendorPrograms{"java", "mvn",     "gradle",
                                                          "node", "python3", "google-chrome"};
constexpr size_t kMostScripts = 100;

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
      add_bin(bin, /*trusted=*/!is_planted(bin));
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
    if (bins_.contains("/usr/bin") && !list_folder("/opt").empty()) {
      for (const auto name : kVendorPrograms)
        follow(resolver_.resolve("/usr/bin", name), "/usr/bin");
    }
    for (const auto entry : caller_.environment) add_variable(entry);
    for (const auto row : RowSearch(resolver_, tables::toolchain_homes()).add_for(caller_).rows())
      add_home(tables::toolchain_home(row));
    add_private_folder(caller_.expand("$XDG_CACHE_HOME"));
    return finish();
  }

  ToolchainFacts add(ToolchainFacts found, const std::vector<NamedPath>& paths,
                     bool is_doubtful) && {
    facts_ = std::move(found);
    for (const NamedPath& named : paths) add_named(named, is_doubtful);
    return finish();
  }

 private:
  ToolchainFacts finish() {
    // One of these must not cover a part of something that is shown.
    std::erase_if(facts_.private_folders, [&](const HostPath& folder) {
      return is_within_any(folder.real, facts_.read) ||
             is_within_any(parent_path(folder.real), facts_.caches);
    });
    return std::move(facts_);
  }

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

  std::vector<tables::Row> likely_roots(std::string_view bin) {
    RowSearch search(resolver_, tables::toolchain_roots());
    for (const auto pattern : split(tables::toolchain_bins(), ' ')) {
      const std::string root(strip_suffix(bin, pattern).value_or("/"));
      if (root == "/" || too_wide(root)) continue;
      if (root != bin) resolver_.list(root);
      search.add_beneath(concat(pattern, ":"), root);
    }
    return search.add_for(caller_).rows();
  }

  std::optional<tables::ToolchainRoot> match_root(std::string_view bin, std::string& root) {
    const auto has = [&](auto mark) { return resolver_.resolve(root, mark).exists(); };
    for (const auto row : likely_roots(bin)) {
      const auto shape = tables::toolchain_root(row);
      for (const auto pattern : split(shape.bins, ' ')) {
        root = strip_suffix(bin, pattern).value_or("/");
        if (root == "/" || too_wide(root)) continue;
        if (!shape.at.empty() && resolver_.resolve(caller_.expand(shape.at)).real != root) continue;
        if (!std::ranges::all_of(split(shape.marks, ' '), has)) continue;
        const auto any = split(shape.needs_any, ' ');
        if (any.empty() || std::ranges::any_of(any, has)) return shape;
      }
    }
    return std::nullopt;
  }

  void note_root(const std::optional<tables::ToolchainRoot>& shape, const std::string& root,
                 bool trusted) {
    if (!shape) return;
    facts_.roots.push_back(root);
    note_inner(root, shape->inner, trusted);
  }

  // A version manager keeps a symlink for an installation that it did not make itself.
  void note_inner(const std::string& root, tables::Words patterns, bool trusted) {
    for (const auto pattern : split(patterns, ' ')) {
      for (const auto& path : resolver_.matches(join_path(root, pattern))) {
        facts_.roots.push_back(path);
        if (!trusted || is_within(resolver_.resolve(path).real, resolver_.resolve(root).real))
          continue;
        const HostPath& bin = resolver_.resolve(path, "bin");
        if (bin.is_folder()) add_bin(bin, /*trusted=*/true);
      }
    }
  }

  // A package loads its neighbours, so it comes with the whole of its node_modules.
  bool add_node_modules(const HostPath& path) {
    constexpr std::string_view kName = "/node_modules/";
    const size_t at = path.real.find(kName);
    if (at == kNotFound) return false;
    add_read(path);
    add_read(resolver_.resolve(path.real.substr(0, at + kName.size() - 1)));
    return true;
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
      if (!is_usual && seen_.insert(bin.real).second)
        note_root(match_root(bin.real, root), root, trusted);
      return add_read(bin);
    }
    if (trusted && add_node_modules(bin)) return;
    const auto shape = match_root(bin.real, root);
    const bool is_virtualenv = shape && shape->name == "virtualenv";
    if (!trusted && !(shape && (shape->interpreter || is_virtualenv))) return;
    add_read(bin);
    // An earlier command may have made the link, so it brings only what an interpreter needs.
    const bool is_linked = shape && !shape->linked.empty() && bin.passes_link_in(workspace_);
    if (trusted && (!shape || shape->links) && bins_.contains(bin.real)) add_linked_programs(bin);
    if (!seen_.insert(concat(shape ? root : bin.real, is_linked ? "/" : "")).second) return;
    for (const auto part : split(is_linked ? shape->linked : shape ? shape->read : "", ' ')) {
      add_read(resolver_.resolve(root, part));
    }
    note_root(shape, root, trusted);
    if (shape && shape->name == "jdk") add_linked_truststore(root);
    if (is_virtualenv) add_virtualenv_base(root, trusted && bins_.contains(bin.real));
  }

  void add_virtualenv_base(std::string_view root, bool trusted) {
    if (!resolver_.resolve(root, "pyvenv.cfg").is_file()) return;
    facts_.roots.emplace_back(root);
    const HostPath& python = resolver_.resolve(root, "bin/python");
    if (python.is_file()) add_program(python, trusted);
  }

  // Folders such as ~/bin are mostly symlinks and scripts that start what is installed elsewhere.
  void add_linked_programs(const HostPath& bin) {
    if (!seen_.insert(concat(bin.real, "/*")).second) return;
    observe(bin.real, Aspect::kContent);
    Strings files;
    FolderReader reader(opendir(bin.real.c_str()), bin.real);
    while (const dirent* entry = reader.next()) {
      if (entry->d_type == DT_LNK) follow(resolver_.resolve(bin.real, entry->d_name), bin.real);
      if (entry->d_type == DT_REG) files.push_back(join_path(bin.real, entry->d_name));
    }
    if (base_name(bin.real) != "bin" || files.size() > kMostScripts) return;
    for (const auto& file : files) {
      for (const auto& path : launched_by(file, caller_)) {
        const HostPath& program = resolver_.resolve(path);
        if (!may_be_planted(bin.real, program.real)) follow(program, bin.real);
      }
    }
  }

  // Whether something in `folder` leads out of a working tree, where a command may have run.
  bool may_be_planted(std::string_view folder, std::string_view target) {
    if (is_system_path(folder) || is_system_path(target)) return false;
    const Strings trees = checkouts_around(resolver_, caller_, folder);
    return !trees.empty() && !is_within(target, trees.front());
  }

  bool may_be_planted(std::span<const Link> links, std::string_view target) {
    return std::ranges::any_of(
        links, [&](const Link& link) { return may_be_planted(parent_path(link.path), target); });
  }

  // Whether a command, in this workspace or in another checkout, may have chosen where it leads.
  bool is_planted(const HostPath& path) {
    return path.escapes(workspace_) || may_be_planted(path.links, path.real);
  }

  // Shows a program that an entry of the folder `from` leads to, with its installation.
  void follow(const HostPath& program, std::string_view from) {
    const bool is_code = (program.mode & 0111) != 0 || program.real.ends_with(".jar") ||
                         program.real.find("/node_modules/") != kNotFound;
    if (!program.is_file() || !is_code || program.escapes(workspace_)) return;
    add_read(program);
    if (is_system_path(program.real)) return;
    if (is_planted(program)) return add_program(program, false);
    // A virtualenv's interpreter is itself a symlink. A planted one may go elsewhere and come back.
    const std::span links(program.links);
    for (size_t at = 0; at < links.size() && !may_be_planted(links.first(at), links[at].path);
         ++at) {
      add_installation(parent_path(links[at].path), from);
      if (is_within(links[at].path, workspace_)) break;
    }
    if (!add_node_modules(program)) add_installation(parent_path(program.real), from);
  }

  void add_installation(std::string_view bin, std::string_view from) {
    std::string root;
    if (bin == from || is_system_path(bin) || !seen_.insert(concat(bin, "/?")).second) return;
    if (match_root(bin, root)) add_bin(resolver_.resolve(std::string(bin)), /*trusted=*/true);
  }

  // A file that holds a key as well stays out. Of a folder, only the certificates come.
  void add_certificates(const HostPath& path) {
    if (is_planted(path)) return;
    if (path.is_folder() && !is_system_path(path.real) && !too_wide(path.real)) {
      for (const auto& name : list_folder(path.real)) {
        if (!resolver_.resolve(path.real, name).is_folder())
          add_certificates(resolver_.resolve(path.real, name));
      }
    }
    if (path.is_folder() || is_system_path(path.real)) {
      admit(path);
      return;
    }
    const std::string text = read_if_regular(path.real).value_or("");
    if (holds_certificates(text) && !holds_a_key(text)) add_read(path);
  }

  // A checkout or a folder of settings is more than a library, so it needs a grant.
  bool is_library(const HostPath& path) {
    if (!is_system_path(path.real)) {
      for (const char* name : {".git", ".env"}) {
        if (resolver_.resolve(path.real, name).exists()) return false;
      }
      for (const char* own : {"$XDG_CONFIG_HOME", "$XDG_DATA_HOME", "$XDG_CACHE_HOME"}) {
        if (is_within(resolver_.resolve(caller_.expand(own)).real, path.real)) return false;
      }
    }
    return (path.is_folder() || path.is_file()) && !is_planted(path);
  }

  void add_library(const HostPath& path) {
    if (is_library(path)) add_read(path);
  }

  // Companies make a JDK's truststore a symlink to one that has their own authority.
  void add_linked_truststore(const std::string& jdk) {
    const HostPath& top = resolver_.resolve(jdk);
    if (!top.is_folder() || is_system_path(top.real)) return;
    const HostPath& store = resolver_.resolve(top.real, "lib/security/cacerts");
    if (!is_within(store.real, top.real)) add_certificates(store);
  }

  // A doubtful path has to show by its own shape that it is what the setting takes it for.
  void add_named(const NamedPath& named, bool is_doubtful) {
    const std::string written = without_home_reference(named.path);
    if (!written.starts_with('/') && !written.starts_with("~/")) return;
    const std::string path = normal_path(caller_.expand(written));
    const HostPath& top = resolver_.resolve(path);
    if (is_planted(top)) return;
    if (named.kind == NamedPath::kTruststore && top.is_file()) add_certificates(top);
    if (named.kind == NamedPath::kHooks && !is_doubtful && top.is_folder()) add_library(top);
    if (named.kind == NamedPath::kJdk) {
      const HostPath& bin = resolver_.resolve(path, "bin");
      std::string root;
      const auto shape = bin.is_folder() ? match_root(bin.real, root) : std::nullopt;
      if (shape && shape->name == "jdk" && !is_planted(bin)) add_bin(bin, /*trusted=*/true);
    }
    if (named.kind != NamedPath::kCache) return;
    add_private_folder(path);
    const HostPath& cache = resolver_.resolve(path, named.part);
    if (!cache.is_folder()) return;
    if ((is_doubtful && named.part == ".") || !is_library(cache)) {
      if (!too_wide(cache.real)) facts_.withheld_caches.push_back(cache.real);
    } else if (admit(cache) || is_within_any(cache.real, facts_.private_folders)) {
      facts_.caches.push_back(cache);
    }
  }

  void add_variable(std::string_view entry) {
    const size_t equals = entry.find('=');
    if (equals == kNotFound || !contains(entry, '/')) return;
    const std::string_view rule = variable_rule(entry.substr(0, equals));
    if (rule == "options") {
      const Rebuilt kept = rebuild_options(entry.substr(equals + 1), Proxies::kDrop, Caches::kKeep);
      for (const NamedPath& named : kept.named_paths) add_named(named, /*is_doubtful=*/false);
    }
    if (rule.empty() || rule == "keys" || rule == "options") return;
    if (rule == "urls" && entry[equals + 1] != '/') return;  // a mirror may be a folder
    for (auto value : split(entry.substr(equals + 1), ':')) {
      if (!value.starts_with('/')) continue;
      if (value.ends_with("/*")) value.remove_suffix(1);  // Java's way to name a folder's jars
      const HostPath& path = resolver_.resolve(normal_path(value));
      if (rule == "files") add_certificates(path);
      if (rule == "programs") follow(path, "");
      if (rule == "paths" || rule == "urls") add_library(path);
      if (rule != "prefixes" || too_wide(path.real)) continue;
      for (const auto part : split(tables::prefix_parts(), ' '))
        add_library(resolver_.resolve(normal_path(value), part));
    }
  }

  void add_program(const HostPath& program, bool trusted) {
    HostPath bin = resolver_.resolve(std::string(parent_path(program.real)));
    if (!trusted) bin.links = program.links;
    if (trusted) add_read(program);
    add_bin(bin, trusted);
  }

  // In the home a tool can make its folder, but the rest of the sandbox's root is read-only.
  void add_private_folder(const std::string& path) {
    if (is_within(path, caller_.home)) return;
    const HostPath& folder = resolver_.resolve(path);
    if (too_wide(folder.real) || folder.escapes(workspace_) || is_within(folder.real, workspace_) ||
        !(folder.is_folder() || (folder.error == ENOENT && !is_system_path(folder.real)))) {
      return;
    }
    if (is_system_path(folder.real)) {
      if (contains(kUsualPrefixes, folder.real) || contains(kSystemFolders, folder.real)) return;
      // What anyone could see there stays in sight.
      for (const auto& name : list_folder(folder.real)) {
        const HostPath& entry = resolver_.resolve(folder.real, name);
        const bool is_plain = entry.links.empty() && (entry.is_folder() || entry.is_file());
        if (is_plain && (entry.mode & S_IROTH) != 0) facts_.read.push_back(entry);
        facts_.links.insert(facts_.links.end(), entry.links.begin(), entry.links.end());
      }
    }
    facts_.links.insert(facts_.links.end(), folder.links.begin(), folder.links.end());
    facts_.private_folders.push_back(folder);
  }

  bool is_in_use(const tables::ToolchainHome& home, const HostPath& folder) {
    const auto programs = split(home.programs, ' ');
    const auto is_on_path = [&](std::string_view program) {
      const auto has_it = [&](auto bin) { return path_exists(join_path(bin, program)); };
      return facts_.in_use.contains(program) || std::any_of(bins_.rbegin(), bins_.rend(), has_it);
    };
    // Some managers are functions of the shell, and only their folders are on PATH.
    const auto is_inside = [&](auto bin) { return is_within(bin, folder.real); };
    if (!programs.empty() && std::ranges::none_of(bins_, is_inside) &&
        std::ranges::none_of(programs, is_on_path)) {
      return false;
    }
    if (!programs.empty()) facts_.in_use.insert(programs.front());
    return true;
  }

  void add_home(const tables::ToolchainHome& home) {
    const std::string named =
        caller_.variable(home.variable) ? caller_.expand(concat("$", home.variable)) : "";
    const std::string folder = named.empty() ? caller_.expand(home.at) : named;
    const bool is_written = !named.empty() && !home.caches.empty();
    if (!is_written && (folder.empty() || !resolver_.resolve(folder).is_folder())) return;
    if (is_planted(resolver_.resolve(folder))) return;
    const auto parts = [&](tables::Words names) {
      std::vector<HostPath> found;
      for (const auto name : split(names, ' ')) {
        for (const auto& match :
             resolver_.matches(name == "." ? folder : join_path(folder, name))) {
          const HostPath& path = resolver_.resolve(match);
          if (path.exists() && !path.escapes(workspace_)) found.push_back(path);
        }
      }
      return found;
    };
    const auto read = parts(home.read), caches = parts(home.caches);
    // Looking for a program takes a call for each folder of PATH, so that comes last.
    const HostPath& top = resolver_.resolve(folder);
    if ((!is_written && read.empty() && caches.empty()) || !is_in_use(home, top)) return;
    if (is_written) add_private_folder(folder);
    if (home.variable == "JAVA_HOME") add_linked_truststore(folder);
    for (const HostPath& path : read) add_read(path);
    for (const HostPath& path : caches) {
      const bool is_covered = is_written && is_within_any(path.real, facts_.private_folders);
      if (path.is_folder() && (admit(path) || is_covered)) facts_.caches.push_back(path);
      // pnpm would take the private home for another disk, and start a store in the project.
      if (home.variable == "PNPM_HOME" && path.real == resolver_.resolve(folder, "store").real &&
          resolver_.resolve(workspace_, "pnpm-lock.yaml").exists()) {
        facts_.pnpm_store = join_path(folder, "store");
      }
    }
    note_inner(folder, home.inner,
               !top.passes_link_in(workspace_) && !is_within(top.real, workspace_));
    for (const HostPath* pin : files_above(
             resolver_, caller_, workspace_.empty() ? caller_.folder : workspace_, home.pins)) {
      if (!is_planted(*pin)) add_read(*pin);
    }
    // Of XDG's variables only the cache's is passed, so the tool looks in the usual place.
    if (named.empty() && !home.at.starts_with("$XDG_CACHE_HOME")) {
      const std::string usual =
          Caller{.home = resolver_.resolve(caller_.home).real}.expand(home.at);
      if (resolver_.resolve(usual).real != top.real && home.at.starts_with('$'))
        facts_.links.push_back({usual, top.real});
    }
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

Strings checkouts_around(Resolver& resolver, const Caller& caller, std::string_view folder) {
  Strings trees;
  // A command can set the sticky bit, so that does not mark a folder as shared here.
  for (; folder.size() > 1; folder = parent_path(folder)) {
    if (!contains(kSharedFolders, folder) && resolver.resolve(folder, ".git").exists() &&
        why_never_fit(folder, caller, resolver).empty()) {
      trees.emplace_back(folder);
    }
  }
  return trees;
}

std::vector<const HostPath*> files_above(Resolver& resolver, const Caller& caller,
                                         std::string_view folder, std::string_view names) {
  if (names.empty()) return {};
  // Managers fall back on the home's file wherever the project lies.
  std::set<std::string_view> folders{caller.home};
  while (folder.size() > 1) folders.insert(folder = parent_path(folder));
  std::vector<const HostPath*> files;
  for (const auto above : folders) {
    for (const auto name : split(names, ' ')) {
      const HostPath& file = resolver.resolve(above, name);
      if (file.is_file() && (file.links.empty() || above == caller.home)) files.push_back(&file);
    }
  }
  return files;
}

ToolchainFacts find_toolchains(Resolver& resolver, const Caller& caller,
                               std::string_view search_path, const std::string& workspace) {
  return ToolchainFinder(resolver, caller, workspace).find(search_path);
}

void add_named_paths(Resolver& resolver, const Caller& caller, const std::string& workspace,
                     const std::string& file, const std::vector<NamedPath>& paths,
                     ToolchainFacts& facts) {
  const bool is_doubtful = !checkouts_around(resolver, caller, parent_path(file)).empty();
  facts = ToolchainFinder(resolver, caller, workspace).add(std::move(facts), paths, is_doubtful);
}

}  // namespace cordon
