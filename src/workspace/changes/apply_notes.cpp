#include "workspace/changes/apply_notes.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

// The list has a byte for each change, so one that is cut short or forged names no other folder.
constexpr char kOpened = '1';

}  // namespace

void set_writable(TreeCursor& tree, std::string_view folder, bool writable) {
  const auto status = tree.status(folder);
  if (!status || !S_ISDIR(status->st_mode) || ((status->st_mode & S_IWUSR) != 0) == writable)
    return;
  check(fchmodat(tree.folder(folder_of(folder)), std::string(base_name(folder)).c_str(),
                 (status->st_mode & ALLPERMS) ^ S_IWUSR, AT_SYMLINK_NOFOLLOW),
        "set the mode of", folder);
}

ApplyNotes::ApplyNotes(const Changes& changes, const std::string& workspace,
                       std::string_view folder, const std::string& prefix)
    : changes_(changes),
      workspace_(workspace),
      marker_(prefix + "unfinished"),
      opened_(prefix + "opened") {
  // As far out as can be written, since the changes may close any folder but the top.
  TreeCursor tree(workspace);
  for (;; folder = folder_of(folder)) {
    resumes_ = tree.status(path_in(folder, marker_)).has_value();
    if (resumes_ || faccessat(tree.folder(folder), ".", W_OK, 0) == 0) folder_ = folder;
    if (resumes_ || folder.empty()) return;
  }
}

Fd ApplyNotes::create(const std::string& name) const {
  return open_file(name, O_WRONLY | O_CREAT | O_EXCL, 0600, TreeCursor(workspace_).folder(folder_));
}

void ApplyNotes::remove(const std::string& name) const {
  TreeCursor tree(workspace_);
  const bool is_closed = !folder_.empty() && faccessat(tree.folder(folder_), ".", W_OK, 0) < 0;
  if (is_closed) set_writable(tree, folder_, true);
  remove_tree(name, tree.folder(folder_));
  if (is_closed) set_writable(tree, folder_, false);
}

void ApplyNotes::begin(const std::vector<PathStatus>& statuses) const {
  if (!resumes_) create(marker_);
  std::string list;
  for (const PathStatus& found : statuses) list += found.is_in_read_only_folder ? kOpened : '0';
  if (!contains(list, kOpened)) return;
  write_all(create(opened_).get(), list);
  TreeCursor tree(workspace_);
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == kOpened) set_writable(tree, folder_of(changes_.list[i].path), true);
  }
}

void ApplyNotes::close_folders() const {
  TreeCursor tree(workspace_);
  const std::string path = path_in(folder_, opened_);
  auto status = tree.status(path);
  if (!status) return;
  const std::string list = read_all(tree.open(path, *status).get(), changes_.list.size());
  for (size_t i = 0; i < std::min(list.size(), changes_.list.size()); ++i) {
    const std::string_view folder = folder_of(changes_.list[i].path);
    if (list[i] == kOpened && !folder.empty()) set_writable(tree, folder, false);
  }
  remove(opened_);
}

void ApplyNotes::remove_marker() const { remove(marker_); }

}  // namespace cordon
