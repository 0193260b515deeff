#include "workspace/changes/changes.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "workspace/system.hpp"

namespace cordon {
namespace {

constexpr std::string_view kHeader = "cordon-changes 1";
constexpr const char* kApplied = "applied";
constexpr size_t kLongestPath = 4095;
constexpr size_t kLargestIndex = size_t{1} << 30;

[[noreturn]] void refuse_damaged(std::string_view what) {
  throw Refusal(concat("the kept changes are damaged: ", what), "run the command again");
}

std::string state_text(const FileState& state) {
  std::array<char, 12> mode{};
  std::snprintf(mode.data(), mode.size(), "%06o", state.mode);
  return concat(mode.data(), " ", state.digest.empty() ? "-" : state.digest);
}

FileState parse_state(std::string_view mode, std::string_view digest) {
  FileState state{0, std::string(digest == "-" ? "" : digest)};
  const auto [end, error] = std::from_chars(mode.data(), mode.data() + mode.size(), state.mode, 8);
  const bool known = state.mode == 0 || S_ISDIR(state.mode) || state.has_content();
  if (error != std::errc() || end != mode.data() + mode.size() || !known ||
      (state.mode & ~(S_IFMT | ACCESSPERMS)) != 0 ||
      !is_hex(state.digest, state.has_content() ? 2 * sizeof(Digest) : 0)) {
    refuse_damaged(quote(concat(mode, " ", digest)));
  }
  return state;
}

Change parse_change(std::string_view record) {
  const size_t tab = record.find('\t');
  const auto fields = split(record.substr(0, tab), ' ');
  if (tab == std::string_view::npos || fields.size() != 5) refuse_damaged(quote(record));
  const std::string_view path = record.substr(tab + 1);
  if (path.size() > kLongestPath) refuse_damaged(concat(quote(path), " is too long"));
  if (!is_safe_path(path)) refuse_damaged(concat(quote(path), " is out of the tree, or in .git"));
  return {std::string(path), parse_state(fields[0], fields[1]), parse_state(fields[2], fields[3]),
          fields[4] != "-"};
}

std::string read_index(const std::string& folder) try {
  struct stat status {};
  const Fd index = TreeCursor(folder).open(kChangesIndex, &status);
  if (static_cast<size_t>(status.st_size) > kLargestIndex) {
    refuse_damaged("the index is larger than 1 GiB");
  }
  return read_all(index.get(), kLargestIndex);
} catch (const SystemError& error) {
  throw Refusal(concat(quote(folder), " holds no changes: ", error.what()),
                "name the folder that cordon run --changes wrote");
}

// A target that fails this would be cut short, and so differ from what the diff shows.
bool is_link_target(int content) {
  const std::string target = read_all(content, kLongestPath);
  return !target.empty() && target.size() <= kLongestPath && !contains(target, '\0');
}

Paths read_paths(const std::string& folder, const char* name) {
  struct stat status {};
  const Fd file = open_regular(TreeCursor(folder).folder(""), name, status);
  const std::string text = file ? read_all(file.get(), kLargestIndex) : "";
  Paths paths;
  for (const auto path : split(text, '\0')) paths.emplace(path);
  return paths;
}

}  // namespace

std::string paths_text(const Paths& paths) {
  std::string text;
  for (const auto& path : paths) text += concat(path, kNul);
  return text;
}

std::string changes_text(const Changes& changes) {
  std::string text = concat(kHeader, kNul, changes.workspace, kNul);
  for (const auto& [path, before, after, raced] : changes.list) {
    text +=
        concat(state_text(before), " ", state_text(after), raced ? " raced\t" : " -\t", path, kNul);
  }
  return concat(text, "end", kNul);
}

Changes parse_changes(std::string_view text) {
  const auto records = split(text, '\0');
  if (records.empty() || records[0] != kHeader) {
    throw Refusal("the changes are not in a format that this Cordon knows",
                  "name a folder that --changes wrote, or upgrade Cordon");
  }
  if (records.size() < 3 || records.back() != "end") refuse_damaged("the index is cut short");
  Changes changes{std::string(records[1])};
  for (size_t i = 2; i + 1 < records.size(); ++i) {
    Change change = parse_change(records[i]);
    if (i > 2 && !PathOrder()(changes.list.back().path, change.path)) {
      refuse_damaged(concat(quote(change.path), " is out of order"));
    }
    changes.list.push_back(std::move(change));
  }
  return changes;
}

FileState state_at(TreeCursor& tree, const std::string& path, FileDigests& digests,
                   std::optional<struct stat>& status) {
  status = tree.status(path);
  if (!status) {
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP) throw_errno("inspect", path);
    return {};
  }
  FileState state{static_cast<mode_t>(status->st_mode & (S_IFMT | ACCESSPERMS))};
  if (S_ISLNK(state.mode)) state.digest = Hasher().add(tree.link_target(path)).finish_hex();
  if (S_ISREG(state.mode)) {
    const Fd file = tree.open(path, &*status);
    if (const auto digest = digests.try_of(file.get(), *status)) state.digest = hex(*digest);
  }
  return state;
}

KeptChanges::KeptChanges(const std::string& folder) : top_(folder) {
  const std::string index = read_index(folder);
  changes_ = parse_changes(index);
  id_ = sha256_hex(index).substr(0, 32);
  folder_ = find_folder(TreeCursor(folder).folder(""), kChangesContents);
  for (const auto& path : read_paths(folder, kChangesIgnored)) {
    if (is_safe_path(path) && !is_covered(path, ignored_)) ignored_.insert(ignored_.end(), path);
  }
}

void KeptChanges::narrow_to(std::vector<Change> list) {
  if (list.size() == changes_.list.size()) return;
  changes_.list = std::move(list);
  id_ = sha256_hex(changes_text(changes_)).substr(0, 32);
}

Paths KeptChanges::applied_in(const std::string& workspace) const {
  Paths paths;
  for (const auto& path : read_paths(top_, kApplied)) add_if_within(paths, path, workspace);
  return paths;
}

void KeptChanges::note_applied_in(const std::string& workspace) const {
  Paths paths = read_paths(top_, kApplied);
  for (const Change& change : changes_.list) paths.insert(path_in(workspace, change.path));
  const Fd top = open_file(top_, O_RDONLY | O_DIRECTORY);
  const std::string draft = concat(kApplied, ".new");
  remove_tree(draft, top.get());
  write_all(open_file(draft, O_WRONLY | O_CREAT | O_EXCL, 0666, top.get()).get(),
            paths_text(paths));
  check(renameat(top.get(), draft.c_str(), top.get(), kApplied), "write", kApplied);
}

void KeptChanges::check_contents(std::initializer_list<FileState Change::*> sides) {
  std::vector<std::pair<const std::string, struct stat>*> unchecked;
  std::set<std::string_view> targets;
  for (const Change& change : changes_.list) {
    for (const auto side : sides) {
      const FileState& state = change.*side;
      if (!state.has_content()) continue;
      const auto [content, is_new] = contents_.try_emplace(state.digest);
      if (is_new) unchecked.push_back(&*content);
      if (S_ISLNK(state.mode)) targets.insert(state.digest);
    }
  }
  FileDigests digests;
  in_parallel(unchecked.size(), [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      auto& [digest, status] = *unchecked[i];
      const Fd file = open_unchecked(digest, status);
      if (hex(digests.of(file.get(), status, path_in(kChangesContents, digest))) != digest) {
        refuse_damaged(concat(digest, " has been altered"));
      }
      if (targets.contains(digest) && !is_link_target(open_content(digest).get())) {
        refuse_damaged(concat(digest, " cannot be a symlink's target"));
      }
    }
  });
}

Fd KeptChanges::open_unchecked(const std::string& digest, struct stat& status) const {
  if (!folder_) refuse_damaged("the folder of contents is missing");
  Fd file = open_regular(folder_.get(), digest, status);
  if (!file) refuse_damaged(concat("cannot read ", digest, ": ", error_text(errno)));
  return file;
}

Fd KeptChanges::open_content(const std::string& digest) const {
  struct stat status {};
  Fd file = open_unchecked(digest, status);
  if (stamp_of(status) != stamp_of(contents_.at(digest))) {
    refuse_damaged(concat(digest, " has been altered"));
  }
  return file;
}

}  // namespace cordon
