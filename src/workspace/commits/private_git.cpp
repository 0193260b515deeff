#include "workspace/commits/private_git.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "workspace/commits/git_data.hpp"
#include "workspace/commits/git_return.hpp"
#include "workspace/commits/return_objects.hpp"
#include "workspace/copy/copy_file.hpp"
#include "workspace/git/plumbing.hpp"

namespace cordon {
namespace {

constexpr size_t kLongestGitPath = 2048;

bool lies_in_any(std::string_view path, const std::vector<HostPath>& folders) {
  return std::any_of(folders.begin(), folders.end(),
                     [&](const HostPath& folder) { return is_within(path, folder.real); });
}

// A line of info/exclude for exactly this path.
std::string pattern_for(std::string_view path) {
  std::string pattern = "/";
  for (const char letter : path) {
    if (contains(std::string_view("\\*?[ "), letter)) pattern += '\\';
    pattern += letter == '\n' || letter == '\r' ? '?' : letter;
  }
  return pattern + "\n";
}

}  // namespace

std::vector<HostPath> outermost_git_folders(const HostFacts& facts) {
  std::vector<HostPath> folders;
  Paths seen;
  for (const HostPath& folder : facts.git.folders) {
    if (facts.git.contents.contains(folder.real) && seen.insert(folder.real).second &&
        !lies_in_any(folder.real, facts.hidden) && !lies_in_any(folder.real, facts.tmpfs)) {
      folders.push_back(folder);
    }
  }
  return folders;
}

PrivateGit::PrivateGit(const HostFacts& facts, const HostPath& host, std::string folder,
                       size_t number, const std::string& whole_copy)
    : facts_(facts),
      host_(host),
      folder_(std::move(folder)),
      private_(whole_copy.empty() ? path_in(folder_, kPrivateGit) : whole_copy),
      original_(whole_copy.empty() ? "" : host.real),
      number_(number),
      owner_(owner_of_files_in(host)),
      entries_(allowed_git_entries(host.real)),
      record_{facts.workspace.value().real} {
  std::erase_if(entries_, [&](const GitEntry& entry) { return is_hidden(entry.name); });
  // Folders first: a `git pack-refs` at work moves refs from there into a file.
  std::stable_partition(entries_.begin(), entries_.end(),
                        [](const GitEntry& entry) { return entry.kind == GitEntry::kFolder; });
  Paths names;
  for (const GitEntry& entry : entries_) names.insert(entry.name);
  for (const GitEntry& entry : entries_) {
    const std::string repository(folder_of(entry.name));
    if (entry.kind == GitEntry::kFolder && base_name(entry.name) == "objects" &&
        names.contains(path_in(repository, "HEAD"))) {
      stores_.push_back(repository);
    }
  }
  for (const Checkout& checkout : facts.git.checkouts) {
    if (!is_within(checkout.git_folder, host.real) || !is_within(checkout.tree, record_.workspace))
      continue;
    const std::string own = path_within(checkout.git_folder, host.real).value_or("");
    record_.checkouts.push_back(
        {own, own, path_within(checkout.tree, record_.workspace).value_or("")});
  }
}

bool PrivateGit::is_hidden(const std::string& name) const {
  return lies_in_any(path_in(host_.real, name), facts_.hidden);
}

// Git-lfs looks for borrowed files in lfs/objects, beside each borrowed folder of objects.
std::string PrivateGit::borrowed(size_t store, const char* name) const {
  return concat("/run/cordon-git/", number_, "-", store, "/", name);
}

void PrivateGit::fill() {
  if (path_exists(original_.empty() ? private_ : folder_)) return;
  is_new_ = true;
  make_folders(folder_);
  if (!original_.empty()) return;
  make_folders_for(owner_, private_);
  for (const GitEntry& entry : entries_) add(entry);
  for (size_t store = 0; store < stores_.size(); ++store) add_objects(store);
}

void PrivateGit::write(const std::string& name, std::string_view text) const {
  const std::string file = path_in(private_, name);
  make_folders_for(owner_, std::string(parent_path(file)));
  write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0666).get(), text);
  give_to(owner_, file);
}

void PrivateGit::add(const GitEntry& entry) const {
  if (entry.kind == GitEntry::kText) return write(entry.name, entry.text);
  const std::string file = path_in(private_, entry.name);
  make_folders_for(owner_, std::string(parent_path(file)));
  if (entry.kind == GitEntry::kFolder && base_name(entry.name) == "objects") return;
  TreeCursor host(host_.real);
  if (const int folder = host.folder(folder_of(entry.name)); folder >= 0) copy(folder, entry.name);
}

// What the host's git removes meanwhile is left out.
void PrivateGit::copy(int folder, const std::string& path) const {
  if (path.size() > kLongestGitPath || path.ends_with(".lock") || is_hidden(path)) return;
  const std::string name(base_name(path));
  if (base_name(folder_of(path)) == "hooks" && name.ends_with(".sample")) return;
  const std::string to = path_in(private_, path);
  struct stat status {};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return expect_absent(path);
  if (const auto target = S_ISLNK(status.st_mode) ? read_link(name, folder) : std::nullopt) {
    create_file(to, S_IFLNK, in_one_piece(*target));
    return give_to(owner_, to);
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return;
  const Fd opened(openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!opened) return expect_absent(path);
  if (!S_ISDIR(status_of(opened.get()).st_mode)) return copy_with_time(opened.get(), to, owner_);
  make_folders_for(owner_, to);
  for (const auto& child : list_folder(".", opened.get())) copy(opened.get(), path_in(path, child));
}

void PrivateGit::add_objects(size_t store) const {
  const std::string& repository = stores_[store];
  const std::string objects = path_in(repository, "objects");
  for (const char* name : {"objects/pack", "hooks", "refs"}) {
    make_folders_for(owner_, path_in(private_, path_in(repository, name)));
  }
  std::string alternates = borrowed(store, "objects") + "\n";
  // From the mount, a relative path would lead elsewhere.
  const std::string real = path_in(host_.real, objects);
  const std::string further = read_if_regular(real + "/info/alternates").value_or("");
  for (const auto line : split(further, '\n')) {
    if (line.starts_with('.')) alternates += normal_path(join_path(real, line)) + "\n";
  }
  write(objects + "/info/alternates", alternates);
}

void PrivateGit::record() const {
  copy_git_data(private_, path_in(folder_, kBaseGit), {.owner = owner_, .original = original_});
  if (!original_.empty()) {
    create_file(path_in(folder_, kWholeCopy), S_IFLNK, in_one_piece(private_));
    create_file(path_in(folder_, kOriginalGit), S_IFLNK, in_one_piece(original_));
  }
  std::string known;
  for (const Strings* paths : {&facts_.git.found_trees, &facts_.git.found_bare}) {
    for (const auto& path : *paths) known.append(path).push_back('\0');
  }
  create_file(path_in(notes_, kKnownRepositories), 0644, in_one_piece(known));
  if (notes_ != folder_) write_git_record(notes_, record_);
  write_git_record(folder_, record_);
}

void PrivateGit::hold_objects() const {
  for (const auto& repository : stores_) {
    const std::string objects = path_in(repository, "objects");
    const std::string held = path_in(path_in(folder_, kHeldObjects), objects);
    make_folders_for(owner_, held);
    cordon::hold_objects(path_in(host_.real, objects), held);
  }
}

void PrivateGit::lend(Substitutes& substitutes) const {
  substitutes.folders[host_.real] = {private_, owner_.value_or(facts_.caller.id)};
  Paths folders;
  for (const GitEntry& entry : entries_) {
    if (entry.kind == GitEntry::kFolder) folders.insert(entry.name);
  }
  for (size_t store = 0; store < stores_.size(); ++store) {
    for (const char* name : {"objects", "lfs/objects"}) {
      if (const std::string path = path_in(stores_[store], name); folders.contains(path))
        substitutes.read_only_sources[borrowed(store, name)] = path_in(host_.real, path);
    }
  }
}

void PrivateGit::pass_over(const Paths& masked) {
  // Git is run only on what no command has touched.
  if (!std::exchange(is_new_, false)) return;
  std::string listing;
  for (const auto& path : masked) {
    if (const auto own = path_within(path, record_.workspace)) listing.append(*own).push_back('\0');
  }
  if (!listing.empty()) create_file(path_in(notes_, kMaskedPaths), 0644, in_one_piece(listing));
  for (const auto& checkout : record_.checkouts) {
    Paths own;
    for (const auto& path : masked) {
      if (const auto found = path_within(path, path_in(record_.workspace, checkout.tree)))
        own.insert(*found);
    }
    if (!own.empty()) ignore_in_checkout(checkout, own);
  }
}

void PrivateGit::ignore_in_checkout(const GitRecord::Checkout& checkout,
                                    const Paths& masked) const {
  constexpr size_t kMostPathspecs = 50;  // git tries each on every entry
  const std::string_view parent = folder_of(checkout.inside);
  const std::string repository(base_name(parent) == "worktrees" ? folder_of(parent)
                                                                : checkout.inside);
  std::string patterns = "\n";
  for (const auto& path : masked) patterns += pattern_for(path);
  const std::string exclude = path_in(repository, "info/exclude");
  Resolver resolver;
  if (resolver.resolve(private_, exclude).links.empty()) write(exclude, patterns);

  const std::string index = path_in(private_, path_in(checkout.inside, "index"));
  const HostPath& found = resolver.resolve(index);
  if (!found.is_file() || !found.links.empty() || !find_host_program("git", record_.workspace))
    return;
  const std::string real = path_in(host_.real, repository);
  const GitFormat format = GitFormat::read(real + "/config");
  const std::string tree = path_in(record_.workspace, checkout.tree);
  const auto is_folder = [&](const auto& path) { return resolver.resolve(tree, path).is_folder(); };
  // The usual case, an untracked .env, takes no git.
  if (std::none_of(masked.begin(), masked.end(), is_folder) &&
      indexed_files({tree, std::string(parent_path(index)), format.is_sha256 ? 32U : 20U},
                    {masked.begin(), masked.end()})
          .empty()) {
    return;
  }
  const ScratchFolder private_folder;
  const std::string scratch = private_folder.path() + "/git";
  const GitPlumbing git = GitPlumbing(format, scratch, record_.workspace)
                              .with_objects(scratch + "/objects", {real + "/objects"})
                              .in(std::string(parent_path(index)));
  Strings listing{"ls-files", "-z", "--"};
  if (masked.size() <= kMostPathspecs) listing.insert(listing.end(), masked.begin(), masked.end());
  // An index that git cannot read here is of no use inside either.
  const std::string names = git.attempt(listing).out;
  std::string tracked;
  for (const auto path : split(names, '\0')) {
    if (is_covered(path, masked)) tracked.append(path).push_back('\0');
  }
  const struct stat former = status_of(open_file(index, O_RDONLY).get());
  // A sparse checkout clears the first mark, and `git reset --hard` does not heed the second.
  for (const char* mark : {"--skip-worktree", "--assume-unchanged"}) {
    if (!tracked.empty()) git.attempt({"update-index", mark, "-z", "--stdin"}, tracked);
  }
  restore_time(index, former);
  give_to(owner_, index);
}

}  // namespace cordon
