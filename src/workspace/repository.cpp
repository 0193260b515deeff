#include "workspace/repository.hpp"

#include <mutex>
#include <span>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/settings.hpp"
#include "workspace/git_bounds.hpp"
#include "workspace/parallel.hpp"

namespace cordon {
namespace {

Hasher blob_hasher(bool sha256, uint64_t size) {
  Hasher hasher(sha256 ? Hasher::kSha256 : Hasher::kSha1);
  return hasher.add(concat("blob ", size, std::string_view("\0", 1)));
}

bool is_same(const Entry& entry, const Committed& file, TreeCursor& cursor, bool sha256) {
  const auto holds = [&](const std::string& content) {
    return blob_hasher(sha256, content.size()).add(content).finish_hex() == file.id;
  };
  if (entry.is_link() || S_ISLNK(file.mode)) {
    return entry.is_link() && S_ISLNK(file.mode) && holds(cursor.link_target(entry.path));
  }
  if (!entry.is_file() || ((entry.stamp.mode ^ file.mode) & S_IXUSR) != 0) return false;
  if (entry.stamp.size != file.size) {
    return holds(concat("version https://git-lfs.github.com/spec/v1\noid sha256:",
                        hex(entry.digest), "\nsize ", entry.stamp.size, "\n"));
  }
  struct stat status {};
  const Fd opened = cursor.open(entry.path, status);
  return blob_hasher(sha256, file.size).add_file(opened.get(), file.size).finish_hex() == file.id;
}

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Every verification asks for HEAD, and to start git would be a tenth of a small one's time.
std::optional<std::string> loose_head(const GitFolders& folders) {
  const auto read = [](const std::string& path) {
    const bool is_plain = Resolver().resolve(path).links.empty();
    return std::string(trim(is_plain ? read_if_regular(path).value_or("") : ""));
  };
  std::string text = read(folders.own.real + "/HEAD");
  if (text.starts_with("ref: refs/heads/") && is_safe_path(text)) {
    const std::string branch = path_in(folders.common.real, text.substr(text.find(' ') + 1));
    text = read(branch);
  }
  return is_object_id(text) ? std::optional(text) : std::nullopt;
}

// Takes one answer of `git cat-file --batch` off the front of `output`.
std::string_view take_blob(std::string_view& output, const std::string& path,
                           const Committed& file) {
  const std::string header = concat(file.id, " blob ", file.size, "\n");
  if (!output.starts_with(header) || output.size() <= header.size() + file.size) {
    throw Refusal(concat("the repository lacks the content of ", quote(path)),
                  "fetch the commit whole, without --filter");
  }
  const std::string_view content = output.substr(header.size(), file.size);
  output.remove_prefix(header.size() + file.size + 1);
  return content;
}

}  // namespace

Repository::Repository(std::string folder, std::string scratch, const HostFacts& facts)
    : folder_(std::move(folder)), scratch_(std::move(scratch)), top_(folder_), facts_(facts) {
  Resolver resolver;
  if (const auto tree = find_working_tree(resolver, folder_)) {
    folders_ = find_git_folders(resolver, *tree);
    if (folders_) top_ = *tree;
  }
}

const GitRunner& Repository::git() {
  if (git_) return *git_;
  GitRunner& made = git_.emplace(folders_, scratch_, top_, folder_);
  made.use_settings_of(facts_.caller);
  return made;
}

std::optional<std::string> Repository::main_checkout() const {
  if (!folders_ || folders_->own.real == folders_->common.real ||
      base_name(folders_->common.real) != ".git") {
    return std::nullopt;
  }
  return rebase_path(folder_, top_, parent_path(folders_->common.real));
}

Paths Repository::ignored(const Strings& also) {
  Paths paths;
  if (!exists() && !path_exists(folder_ + "/.gitignore")) return paths;
  Strings arguments{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"};
  for (const auto& pattern : also) arguments.push_back("--exclude=" + pattern);
  const std::string listing = git().run(arguments);
  for (std::string_view path : split(listing, '\0')) {
    if (path.ends_with('/')) path.remove_suffix(1);
    if (is_safe_path(path)) paths.emplace(path);
  }
  const std::string modules = read_if_regular(folder_ + "/.gitmodules").value_or("");
  Paths seen;
  for (const auto& module : setting_values(modules, "submodule", "path")) {
    if (!is_safe_path(module) || !seen.insert(module).second) continue;
    if (!TreeCursor(folder_).status(module + "/.git")) continue;
    Repository inner(path_in(folder_, module), concat(scratch_, "/", seen.size()), facts_);
    if (!inner.exists() || inner.top_ != inner.folder_) continue;
    for (const auto& path : inner.ignored(also)) paths.insert(path_in(module, path));
  }
  return paths;
}

std::optional<std::string> Repository::find_commit(const std::string& revision) {
  if (!folders_) return std::nullopt;
  if (const auto path = foreign_git_data(*folders_, facts_)) {
    throw Refusal(concat("the repository has alternates or symlinks that lead to ", quote(*path),
                         ", which is hidden or has not been granted"),
                  "grant it with --read, or verify a clone made with git clone --no-local");
  }
  return parse_commit(revision);
}

std::optional<std::string> Repository::head() {
  if (!folders_) return std::nullopt;
  if (auto id = loose_head(*folders_)) return id;
  return foreign_git_data(*folders_, facts_) ? std::nullopt : parse_commit("HEAD");
}

std::optional<std::string> Repository::parse_commit(const std::string& revision) {
  const Captured found = git().attempt(
      {"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"});
  const std::string_view id = trim(found.out);
  if (found.status != 0 || !is_object_id(id)) return std::nullopt;
  return std::string(id);
}

Listing Repository::list(const std::string& commit) {
  Listing listing;
  const std::string output = git().run({"ls-tree", "-r", "-l", "-z", commit});
  for (const auto record : split(output, '\0')) {
    const size_t tab = record.find('\t');
    const auto fields = split(record.substr(0, tab), ' ');
    const std::string_view path = record.substr(tab + 1);
    // A crafted commit can hold "..", ".git", or both a symlink and files beneath it.
    bool sound = fields.size() == 4 && is_safe_path(path) && listing.size() < kMostEntries;
    for (auto folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
      sound = sound && !listing.contains(folder);
    }
    if (!sound) {
      throw Refusal(concat("commit ", commit, " cannot be checked out at ", quote(path)),
                    "see what git fsck says of it");
    }
    const auto mode = static_cast<mode_t>(std::stoul(std::string(fields[0]), nullptr, 8));
    listing.emplace_hint(
        listing.end(), path,
        Committed{mode, parse_unsigned(fields[3]).value_or(0), std::string(fields[2])});
  }
  return listing;
}

std::string Repository::read(const Committed& file) {
  return git().run({"cat-file", "blob", file.id});
}

void Repository::read_each(const Listing& files,
                           const std::function<void(const std::string&, std::string_view)>& take) {
  constexpr uint64_t kBatchBytes = uint64_t{64} << 20;
  for (auto first = files.begin(); first != files.end();) {
    std::string ids;
    auto end = first;
    for (uint64_t bytes = 0; end != files.end() && bytes < kBatchBytes; ++end) {
      if (!end->second.is_submodule()) ids += end->second.id + "\n";
      bytes += end->second.size;
    }
    const std::string output = git().run({"cat-file", "--batch", "--buffer"}, ids);
    for (std::string_view rest = output; first != end; ++first) {
      const auto& [path, file] = *first;
      if (!file.is_submodule()) take(path, take_blob(rest, path, file));
    }
  }
}

Paths Repository::differences(const Listing& commit, const Tree& tree) {
  Paths paths;
  Paths submodules;
  for (const auto& [path, file] : commit) {
    const Entry* entry = tree.find(path);
    if (file.is_submodule()) {
      submodules.insert(path);
    } else if (!entry || entry->is_folder()) {
      paths.insert(path);
    }
  }
  const bool sha256 = git().uses_sha256();
  std::mutex guard;
  in_parallel(tree.entries.size(), [&](size_t first, size_t end) {
    TreeCursor cursor(tree.top);
    for (const Entry& entry : std::span(tree.entries).subspan(first, end - first)) {
      if (entry.is_folder() || is_covered(entry.path, submodules)) continue;
      const auto file = commit.find(entry.path);
      if (file != commit.end() && is_same(entry, file->second, cursor, sha256)) continue;
      const std::lock_guard lock(guard);
      paths.insert(entry.path);
    }
  });
  return paths;
}

}  // namespace cordon
