#include "workspace/git/repository.hpp"

#include <charconv>
#include <climits>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/git/attributes.hpp"

namespace cordon {
namespace {

// Git runs on the host, where alternates and symlinks would let it read any repository. This finds
// a path that they lead to outside the git folder, and that is hidden or has not been granted.
class ForeignDataSearch {
 public:
  ForeignDataSearch(const GitFolders& folders, const HostFacts& facts)
      : common_(folders.common.real), facts_(facts) {}

  std::optional<std::string> run() {
    stores_.push_back(common_ + "/objects");
    places_.push_back(common_);
    Paths seen_stores;
    Paths seen_places;
    while (!stores_.empty() || !places_.empty()) {
      // Places come first, so that no list of alternates is read through a symlink that is out of
      // bounds.
      const bool is_store = places_.empty();
      Strings& pending = is_store ? stores_ : places_;
      const HostPath& found = resolver_.resolve(pending.back());
      pending.pop_back();
      if (!is_allowed(found.real)) return found.real;
      if (!found.is_folder() || !(is_store ? seen_stores : seen_places).insert(found.real).second)
        continue;
      if (!is_store) {
        add_links(found.real);
      } else if (!add_alternates(found.real)) {
        return found.real + "/info/alternates";
      }
    }
    return std::nullopt;
  }

 private:
  bool is_allowed(const std::string& real) const {
    if (is_within(real, common_)) return true;
    const auto overlaps = [&](const HostPath& hidden) {
      return is_within(real, hidden.real) || is_within(hidden.real, real);
    };
    const auto grants = [&](const FoundGrant& grant) { return is_within(real, grant.source.real); };
    return std::ranges::any_of(facts_.grants, grants) &&
           std::ranges::none_of(facts_.hidden, overlaps) &&
           std::ranges::none_of(facts_.credentials, overlaps);
  }

  void add_links(const std::string& folder) {
    // These hold neither objects nor refs, and people do link them elsewhere.
    static const auto others = split("hooks info config modules lfs annex rr-cache svn", ' ');
    // Any other folder at the top may be a working tree, as in a bare repository.
    static const auto data = split("objects refs reftable worktrees logs", ' ');
    // Files are never stamped, since a git at work makes and removes them meanwhile.
    const auto keep = [&](const std::string& path, bool is_folder) {
      const bool is_top = folder == common_ && folder_of(path).empty();
      if (is_folder) return !is_top || contains(data, path);
      std::string file = path_in(folder, path);
      if (!(is_top && contains(others, path)) && read_link(file))
        places_.push_back(std::move(file));
      return false;
    };
    scan_tree(folder, {keep});
  }

  // Returns false if git might read the list in another way.
  bool add_alternates(const std::string& store) {
    const HostPath& list = resolver_.resolve(store, "info/alternates");
    if (!list.exists()) return true;
    const auto text = read_if_regular(list.real);
    if (!text || contains(*text, '\0')) return false;
    for (const auto line : split(*text, '\n')) {
      if (line.starts_with('#')) continue;
      if (line.starts_with('"')) return false;
      // Versions of git differ in whether they fold ".." before they follow symlinks.
      const std::string path = join_path(store, line);
      for (const auto& reading : {path, normal_path(path)}) {
        stores_.push_back(reading);
        places_.push_back(reading);
      }
    }
    return true;
  }

  const std::string common_;
  const HostFacts& facts_;
  Resolver resolver_;
  Strings stores_;  // folders of objects, which may name more
  Strings places_;  // what git may read
};

bool is_object_id(std::string_view text) { return is_hex(text, 40) || is_hex(text, 64); }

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

constexpr uint64_t kPieceBytes = uint64_t{1} << 20;

void read_in_pieces(const Fd& file, const std::string& path, const Repository::Taker& take) {
  std::string piece;
  take(path, [&] { return std::string_view(piece = read_all(file.get(), kPieceBytes)); });
}

void read_blobs(const GitPlumbing& git, const std::vector<const CommitFiles::value_type*>& files,
                const Repository::Taker& take) {
  std::string ids;
  for (const auto* listed : files) ids += listed->second.id + "\n";
  GitOutput output = git.start({"cat-file", "--batch", "--buffer"}, memory_file(ids).get());
  for (const auto* listed : files) {
    const CommitEntry& file = listed->second;
    const auto expect = [&](bool is_there) {
      if (is_there) return;
      throw Refusal(concat("the repository lacks the content of ", quote(listed->first)),
                    "see what git fsck says of it");
    };
    expect(output.take_until('\n') == concat(file.id, " blob ", file.size, "\n"));
    uint64_t left = file.size;
    const Pieces content = [&] {
      const std::string_view piece = output.take(std::min(left, kPieceBytes));
      left -= piece.size();
      return piece;
    };
    take(listed->first, content);
    while (!content().empty()) {
    }
    expect(left == 0 && output.take(1) == "\n");
  }
}

}  // namespace

bool add_listed(CommitFiles& listing, std::string_view record) {
  const size_t tab = record.find('\t');
  const auto fields = split(record.substr(0, tab), ' ');
  if (tab == std::string_view::npos || fields.size() != 4 || !is_object_id(fields[2])) return false;
  CommitEntry file{0, parse_unsigned(fields[3]).value_or(0), std::string(fields[2])};
  file.is_missing = fields[3] == "BAD";
  std::from_chars(fields[0].data(), fields[0].data() + fields[0].size(), file.mode, 8);
  // A crafted commit can hold "..", ".git", or both a symlink and files beneath it, in any order.
  const std::string_view path = record.substr(tab + 1);
  if (path.size() >= PATH_MAX || !is_safe_path(path)) return false;
  const auto next = listing.lower_bound(path);
  if (next != listing.end() && is_within(next->first, path)) return false;
  if (next != listing.begin() && is_within(path, std::prev(next)->first)) return false;
  listing.emplace_hint(next, path, std::move(file));
  return true;
}

Repository::Repository(std::string folder, std::string scratch, const HostFacts& facts)
    : folder_(std::move(folder)), scratch_(std::move(scratch)), top_(folder_), facts_(facts) {
  Resolver resolver;
  if (const auto tree = find_working_tree(resolver, folder_)) {
    folders_ = find_git_folders(resolver, *tree);
    if (folders_) top_ = *tree;
  }
}

const GitPlumbing& Repository::git() {
  if (git_) return *git_;
  const std::string common = folders_ ? folders_->common.real : scratch_;
  GitPlumbing made(GitFormat::read(common + "/config"), scratch_, top_);
  if (folders_) {
    made = made.in(folders_->own.real).with_objects(common + "/objects");
    for (const char* name : {"/info", "/shallow"}) {
      check(symlink((common + name).c_str(), (scratch_ + name).c_str()), "prepare git");
    }
  }
  // The caller's own settings say what else to ignore.
  return git_.emplace(made.with_tree(top_, folder_)
                          .with("HOME", facts_.caller.home)
                          .with("XDG_CONFIG_HOME", facts_.caller.expand("$XDG_CONFIG_HOME"))
                          .with("GIT_GRAFT_FILE", scratch_ + "/none")
                          .with("GIT_OPTIONAL_LOCKS", "0"));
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
  GitOutput output = git().start(arguments);
  for (std::string_view path : split(output.take(SIZE_MAX), '\0')) {
    if (path.ends_with('/')) path.remove_suffix(1);
    if (is_safe_path(path)) paths.emplace(path);
  }
  return paths;
}

// Git refuses to look at a path behind a symlink, so none may be among them.
Paths Repository::match_ignore_rules(const PathKinds& paths) {
  std::string input;
  for (const auto& [path, is_folder] : paths) {
    // Git sees for itself what exists. With a slash, "folder/*" would match the folder too.
    const bool needs_slash = is_folder && !try_status(path_in(folder_, path));
    input += concat("./", path, needs_slash ? "/" : "", kNul);
  }
  Paths matched;
  GitOutput output =
      git()
          .with("GIT_LITERAL_PATHSPECS", "0")
          .start({"check-ignore", "--no-index", "--stdin", "-z"}, memory_file(input).get());
  try {
    for (std::string_view path; (path = output.take_until('\0')).size() > 3;) {
      path = path.substr(2, path.size() - 3);
      if (path.ends_with('/')) path.remove_suffix(1);
      if (!exists() || !index().contains(path)) matched.emplace(path);
    }
  } catch (const GitFailed&) {
    // That is also how it says that none matches.
  }
  return matched;
}

Paths Repository::ignored_among(const PathKinds& paths) {
  PathKinds own;
  std::map<std::string, PathKinds> by_nested;
  TreeCursor tree(folder_);
  std::map<std::string_view, std::optional<std::string>> holders;
  // Gives the top of the outermost repository inside this one, or "", or nothing behind a symlink.
  const std::function<std::optional<std::string>(std::string_view)> holder_of = [&](auto folder) {
    if (folder.empty()) return std::optional<std::string>("");
    if (const auto known = holders.find(folder); known != holders.end()) return known->second;
    auto holder = holder_of(folder_of(folder));
    const auto status = holder == "" ? tree.status(folder) : std::nullopt;
    if (status && S_ISLNK(status->st_mode)) {
      holder.reset();
    } else if (status && tree.status(path_in(folder, ".git"))) {
      holder = folder;
    }
    return holders[folder] = holder;
  };
  for (const auto& [path, is_folder] : paths) {
    const auto holder = holder_of(folder_of(path));
    if (!holder || (is_folder && !holder_of(path))) continue;
    if (holder->empty()) {
      own[path] = is_folder;
    } else {
      own[*holder] = true;
      by_nested[*holder][path.substr(holder->size() + 1)] = is_folder;
    }
  }
  Paths matched = own.empty() ? Paths() : match_ignore_rules(own);
  for (const auto& [top, within] : by_nested) {
    if (matched.contains(top)) {
      for (const auto& path : within) matched.insert(path_in(top, path.first));
    } else if (auto inner = nested(top)) {
      for (const auto& path : inner->ignored_among(within)) matched.insert(path_in(top, path));
    }
  }
  std::erase_if(matched, [&](const std::string& path) { return !paths.contains(path); });
  return matched;
}

const IndexListing& Repository::index() {
  if (!index_) index_ = exists() ? list_index(git()) : IndexListing();
  return *index_;
}

const CheckoutSettings& Repository::settings() {
  if (!settings_)
    settings_ =
        folders_ ? read_checkout_settings(git(), *folders_, facts_.caller) : CheckoutSettings();
  return *settings_;
}

CommitFiles Repository::sparse_files() {
  const auto commit = settings().is_sparse ? head() : std::nullopt;
  if (!commit) return {};
  CommitFiles files = list(*commit);
  TreeCursor tree(folder_);
  std::erase_if(files, [&](const auto& file) {
    const auto indexed = index().find(file.first);
    return indexed == index().end() || !indexed->second.skips_worktree ||
           indexed->second.id != file.second.id || tree.status(file.first);
  });
  return files;
}

std::optional<Repository> Repository::nested(const std::string& path) {
  const std::string folder = path_in(folder_, path);
  if (!try_status(folder + "/.git")) return std::nullopt;
  Repository inner(folder, concat(scratch_, "/", ++scratch_count_), facts_);
  if (!inner.folders_ || inner.top_ != folder) return std::nullopt;
  return inner;
}

std::optional<std::string> Repository::find_commit(const std::string& revision) {
  if (!folders_) return std::nullopt;
  if (const auto path = ForeignDataSearch(*folders_, facts_).run()) {
    throw Refusal(concat("the repository has alternates or symlinks that lead to ", quote(*path),
                         ", which is hidden or has not been granted"),
                  "grant it with --read, or verify a clone made with git clone --no-local");
  }
  auto commit = parse_commit(revision);
  if (commit) commits_.insert(*commit);
  return commit;
}

std::optional<std::string> Repository::head() {
  if (!folders_) return std::nullopt;
  if (auto id = loose_head(*folders_)) return id;
  return ForeignDataSearch(*folders_, facts_).run() ? std::nullopt : parse_commit("HEAD");
}

std::optional<std::string> Repository::parse_commit(const std::string& revision) {
  GitOutput output =
      git().start({"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"});
  try {
    const std::string_view id = trim(output.take(SIZE_MAX));
    return is_object_id(id) ? std::optional(std::string(id)) : std::nullopt;
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

bool Repository::is_partial_clone() const {
  const auto is_promised = [](const std::string& name) { return name.ends_with(".promisor"); };
  return folders_ &&
         std::ranges::any_of(list_folder(folders_->common.real + "/objects/pack"), is_promised);
}

void Repository::refuse_missing(std::string_view what) {
  if (!is_partial_clone())
    throw ObjectsMissing(concat("the repository lacks ", what), "see what git fsck says of it");
  // To compare a commit with an empty tree makes git fetch all of its files at once.
  Hasher empty_tree(git().format().is_sha256 ? Hasher::kSha256 : Hasher::kSha1);
  const std::string start = concat("git -C ", shell_quote(folder_), " diff --shortstat ",
                                   empty_tree.add(concat("tree 0", kNul)).finish_hex(), " ");
  Strings commands;
  for (const auto& commit : commits_) commands.push_back(concat(start, commit, " -- ."));
  throw ObjectsMissing(concat("this partial clone lacks ", what, ", and Cordon never fetches"),
                       "fetch what is missing with: " + join(commands, " && "));
}

void Repository::require(const CommitFiles& files) {
  for (const auto& [path, file] : files) {
    if (file.is_missing) (file.holder ? *file.holder : *this).refuse_missing(quote(path));
  }
}

CommitFiles Repository::list(const std::string& commit) try {
  if (const auto known = listings_.find(commit); known != listings_.end()) return known->second;
  CommitFiles listing = list_tree(commit);
  const auto is_attributes = [](auto& file) { return base_name(file.first) == ".gitattributes"; };
  if (folders_ && (folder_ != top_ || settings().has_autocrlf() || settings().has_attributes() ||
                   std::ranges::any_of(listing, is_attributes))) {
    // This git has no home, since the user's settings name filters.
    const GitPlumbing bare(git().format(), concat(scratch_, "/", ++scratch_count_), top_);
    apply_attributes(listing, commit, path_within(folder_, top_).value_or(""), settings(),
                     bare.with_objects(folders_->common.real + "/objects"));
  }
  return listings_[commit] = listing;
} catch (const GitFailed&) {
  if (is_partial_clone()) refuse_missing(concat("folders of commit ", commit));
  throw;
}

CommitFiles Repository::list_tree(const std::string& commit) {
  CommitFiles listing;
  GitOutput output = git().start({"ls-tree", "-r", "-l", "-z", commit});
  for (std::string_view record; !(record = output.take_until('\0')).empty();) {
    // Trees can share subtrees, so a tiny repository may list without end.
    if (listing.size() == kMostEntries) {
      throw Refusal(concat("commit ", commit, " has more than 2,000,000 files"), "name another");
    }
    record.remove_suffix(1);
    if (add_listed(listing, record)) continue;
    throw Refusal(concat("commit ", commit, " cannot be checked out at ",
                         quote(record.substr(record.find('\t') + 1))),
                  "see what git fsck says of it");
  }
  return listing;
}

bool Repository::expand_submodule(CommitFiles& listing, const std::string& submodule) {
  const std::string commit = listing.at(submodule).id;
  auto inner = nested(submodule);
  if (!inner || inner->find_commit(commit) != commit) return false;
  const auto holder = std::make_shared<Repository>(std::move(*inner));
  listing.erase(submodule);
  for (auto& [path, file] : holder->list(commit)) {
    file.holder = holder;
    listing.emplace(path_in(submodule, path), std::move(file));
  }
  return true;
}

std::string Repository::read(const CommitEntry& file) {
  Repository& holder = file.holder ? *file.holder : *this;
  if (file.is_missing) holder.refuse_missing(concat("the object ", file.id));
  if (!file.converted.empty()) return read_all(open_file(file.converted, O_RDONLY).get());
  return std::string(holder.git().start({"cat-file", "blob", file.id}).take(SIZE_MAX));
}

void Repository::read_each(const CommitFiles& files, const Taker& take) {
  constexpr uint64_t kLargestPointer = 1024;
  require(files);
  std::map<Repository*, std::vector<const CommitFiles::value_type*>> by_holder;
  for (const auto& listed : files) {
    const CommitEntry& file = listed.second;
    if (!file.converted.empty() && file.filter != "lfs") {
      read_in_pieces(open_file(file.converted, O_RDONLY), listed.first, take);
    } else if (!file.is_submodule()) {
      by_holder[file.holder ? file.holder.get() : this].push_back(&listed);
    }
  }
  for (const auto& held : by_holder) {
    const std::string& store = held.first->folders_ ? held.first->folders_->common.real : scratch_;
    read_blobs(held.first->git(), held.second, [&](const std::string& path, const Pieces& content) {
      const CommitEntry& file = files.at(path);
      if (file.filter != "lfs" || file.size > kLargestPointer) return take(path, content);
      const std::string pointer(content());
      const Fd object = open_lfs_object(store, pointer);
      object ? read_in_pieces(object, path, take) : take(path, in_one_piece(pointer));
    });
  }
}

}  // namespace cordon
