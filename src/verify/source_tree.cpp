#include "verify/source_tree.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/copy/files.hpp"

namespace cordon::verify {
namespace {

bool lies_beside(const std::string& top, const std::string& path, std::string_view manifests) {
  return std::ranges::any_of(split(manifests, ' '), [&](auto name) {
    return path_exists(path_in(top, path_in(folder_of(path), name)));
  });
}

bool holds_dependencies(const std::string& top, const std::string& path) {
  static const auto names = split("node_modules .venv venv .yarn .pnp.cjs .pnp.loader.mjs", ' ');
  const std::string_view name = base_name(path);
  const std::string_view above = base_name(folder_of(path));
  if (name == "vendor") return lies_beside(top, path, "go.mod Cargo.toml composer.json Gemfile");
  if (above == "subprojects") return lies_beside(top, std::string(folder_of(path)), "meson.build");
  return contains(names, name) || above == ".yarn" ||
         (is_virtualenv(path_in(top, path)) && path_exists(path_in(top, path) + "/bin/activate"));
}

// `repository` is that of a working tree, and null for a commit that was checked out.
void scan(SourceTree& sources, const std::string& top, Repository* repository,
          const Paths& unwanted) {
  const Strings never_source{"node_modules", ".venv", "venv"};
  Paths ignored = repository ? repository->ignored(never_source) : Paths();
  const bool untracked = repository && !repository->exists();
  const auto keep = [&](const std::string& path, bool is_folder) {
    if (path == ".git") return false;
    const bool is_ignored = ignored.contains(path);
    const bool is_unwanted = unwanted.contains(path) || is_stale_output(top, path);
    const bool may_be_installed =
        is_ignored || (untracked && is_folder && base_name(path) != "vendor");
    if (!is_unwanted && may_be_installed && holds_dependencies(top, path)) {
      sources.installed[path] = path_in(top, path);
      return false;
    }
    if (is_unwanted || is_ignored) {
      sources.left_out.insert(path);
      return false;
    }
    if (auto inner = repository && is_folder ? repository->nested(path) : std::nullopt) {
      try {
        for (const auto& more : inner->ignored(never_source)) ignored.insert(path_in(path, more));
      } catch (const GitFailed&) {
        // Test data may have a .git that git cannot read. Then all of the folder counts.
      }
    }
    if (is_folder && sources.history) sources.history->watch(top, path);
    return true;
  };
  if (sources.history) sources.history->watch(top, "");
  sources.tree = scan_tree(top, {keep, /*digests=*/true});
}

// Takes from another checkout of the project what is installed there and not here.
void borrow_dependencies(SourceTree& sources, const std::string& checkout, const HostFacts& facts) {
  TreeCursor there(checkout);
  const auto consider = [&](const std::string& path) {
    const std::string source = path_in(checkout, path);
    const auto status = there.status(path);
    const auto hides = [&](const HostPath& hidden) { return is_within(source, hidden.real); };
    if (!status || !S_ISDIR(status->st_mode) || sources.tree.find(path) ||
        std::ranges::any_of(facts.hidden, hides)) {
      return;
    }
    const auto [own, is_new] = sources.installed.emplace(path, source);
    // A symlink to the lender's folder would lead nowhere inside.
    if (!is_new && own->second != source && Resolver().resolve(own->second).real == source) {
      own->second = source;
      if (!is_virtualenv(source)) sources.left_out.insert(path);
    }
  };
  Paths projects{""};
  for (const Entry& entry : sources.tree.entries) {
    const std::string_view name = base_name(entry.path);
    if (name == "package.json" || name == "pyproject.toml") projects.emplace(folder_of(entry.path));
  }
  for (const auto& folder : projects) {
    for (const char* name : {"node_modules", ".venv", "venv"}) consider(path_in(folder, name));
  }
}

void check_out(Repository& repository, const std::string& commit, const std::string& folder,
               const HostFacts& facts, const Paths& unwanted) {
  std::optional<Identity> owner;
  if (facts.caller.is_root && facts.workspace) owner = facts.workspace->owner;
  CommitFiles listing = repository.list(commit);
  std::erase_if(listing, [&](const auto& file) { return is_covered(file.first, unwanted); });
  Paths folders{""};
  for (const auto& [path, file] : listing) {
    std::string_view above = file.is_submodule() ? path : folder_of(path);
    while (folders.emplace(above).second) above = folder_of(above);
  }
  for (const auto& path : folders) {
    make_folders(path_in(folder, path), 0755);
    give_to(owner, path_in(folder, path));
  }
  repository.read_each(listing, [&](const std::string& path, const Pieces& content) {
    const std::string file = path_in(folder, path);
    create_file(file, listing.at(path).mode, content);
    give_to(owner, file);
  });
}

}  // namespace

bool is_stale_output(const std::string& top, const std::string& path) {
  const std::string_view name = base_name(path);
  return name == "__pycache__" || name == ".pytest_cache" ||
         (name == "target" && lies_beside(top, path, "Cargo.toml pom.xml")) ||
         (name == ".gradle" && lies_beside(top, path, "build.gradle build.gradle.kts"));
}

bool is_virtualenv(const std::string& folder) { return path_exists(folder + "/pyvenv.cfg"); }

std::optional<std::string> SourceTree::find_installed(const std::string& path) const {
  for (std::string_view folder = path; !folder.empty(); folder = folder_of(folder)) {
    const auto found = installed.find(folder);
    if (found == installed.end()) continue;
    std::string file = rebase_path(path, folder, found->second);
    if (!path_exists(file)) break;
    return is_virtualenv(found->second) ? std::move(file) : path_in(workspace, path);
  }
  return std::nullopt;
}

bool SourceTree::has_build_output() const {
  TreeCursor cursor(tree.top);
  return std::ranges::any_of(tree.entries, [&](const Entry& entry) {
    if (!entry.is_file()) return false;
    if (entry.path.ends_with(".o") || entry.path.ends_with(".a")) return true;
    if ((entry.stamp.mode & S_IXUSR) == 0) return false;
    const std::string start = read_all(cursor.open(entry.path).get(), 4);
    return start.starts_with("\177ELF") || start.starts_with("\xcf\xfa\xed\xfe");  // or Mach-O
  });
}

SourceTree read_source_tree(const HostFacts& facts, Repository& repository,
                            const std::optional<std::string>& commit, const std::string& folder,
                            const Paths& unwanted) {
  SourceTree sources{.workspace = repository.folder(),
                     .main_checkout = repository.main_checkout(),
                     .unwanted = unwanted};
  if (commit) {
    check_out(repository, *commit, folder, facts, unwanted);
    scan(sources, folder, nullptr, unwanted);
    borrow_dependencies(sources, sources.workspace, facts);
  } else {
    sources.history = std::make_shared<FolderHistory>();
    scan(sources, sources.workspace, &repository, unwanted);
  }
  if (sources.main_checkout) borrow_dependencies(sources, *sources.main_checkout, facts);
  return sources;
}

}  // namespace cordon::verify
