#include "workspace/changes.hpp"

#include <charconv>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {
namespace {

constexpr std::string_view kHeader = "cordon-changes 1";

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
  const auto [end, error] = std::from_chars(mode.begin(), mode.end(), state.mode, 8);
  const bool known = state.mode == 0 || S_ISDIR(state.mode) || state.has_content();
  if (error != std::errc() || end != mode.end() || !known ||
      (state.mode & ~(S_IFMT | ACCESSPERMS)) != 0 ||
      state.digest.size() != (state.has_content() ? 2 * sizeof(Digest) : 0) ||
      state.digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    refuse_damaged(quote(concat(mode, " ", digest)));
  }
  return state;
}

Change parse_change(std::string_view record) {
  const size_t tab = record.find('\t');
  const auto fields = split(record.substr(0, tab), ' ');
  if (tab == std::string_view::npos || fields.size() != 5) refuse_damaged(quote(record));
  const std::string_view path = record.substr(tab + 1);
  if (!is_safe_path(path)) refuse_damaged(concat(quote(path), " is out of the tree, or in .git"));
  return {std::string(path), parse_state(fields[0], fields[1]), parse_state(fields[2], fields[3]),
          fields[4] != "-"};
}

Changes read_index(const std::string& folder) try {
  struct stat status {};
  return parse_changes(read_all(TreeCursor(folder).open(kChangesIndex, status).get(), SIZE_MAX));
} catch (const SystemError& error) {
  throw Refusal(concat(quote(folder), " holds no changes: ", error.what()),
                "name the folder that cordon run --changes wrote");
}

}  // namespace

std::string changes_text(const Changes& changes) {
  const std::string_view end("\0", 1);
  std::string text = concat(kHeader, end, changes.workspace, end);
  for (const auto& [path, before, after, raced] : changes.list) {
    text +=
        concat(state_text(before), " ", state_text(after), raced ? " raced\t" : " -\t", path, end);
  }
  return concat(text, "end", end);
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

FileState state_at(TreeCursor& tree, const std::string& path) {
  auto status = tree.status(path);
  if (!status) {
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP) throw_errno("inspect", path);
    return {};
  }
  FileState state{status->st_mode & (S_IFMT | ACCESSPERMS)};
  if (S_ISLNK(state.mode)) state.digest = Hasher().add(tree.link_target(path)).finish_hex();
  if (S_ISREG(state.mode)) {
    const Fd file = tree.open(path, *status);
    state.digest = Hasher().add_file(file.get(), status->st_size).finish_hex();
  }
  return state;
}

KeptChanges::KeptChanges(const std::string& folder)
    : changes_(read_index(folder)), folder_(folder) {}

Fd KeptChanges::open_content(const FileState& state, uint64_t& size) try {
  struct stat status {};
  Fd file = folder_.open(path_in(kChangesContents, state.digest), status);
  size = status.st_size;
  if (Hasher().add_file(file.get(), size).finish_hex() != state.digest) {
    refuse_damaged(concat(state.digest, " has been altered"));
  }
  check(lseek(file.get(), 0, SEEK_SET), "rewind a file");
  return file;
} catch (const SystemError& error) {
  refuse_damaged(error.what());
}

}  // namespace cordon
