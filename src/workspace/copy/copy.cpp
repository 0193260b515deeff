#include "workspace/copy/copy.hpp"

#include <climits>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/copy/overlay.hpp"
#include "workspace/interruption.hpp"

namespace cordon {
namespace {

// An overlay looks each name up in the real tree when it is first used, so a mount on a hidden
// file would miss one that the host makes later. The layer of masks lies between the real tree and
// the command's writes, where neither side can change it.
class MaskLayer {
 public:
  // Fills `layer`, a new folder. What lies in `left_out` becomes absent rather than empty.
  MaskLayer(const std::string& source, std::string layer, const TreeCopy::Options& options)
      : source_(source), layer_(std::move(layer)), for_root_(options.for_root) {
    make_folders(layer_);
    for (const auto& path : options.masks.hidden) hide(path, !is_covered(path, options.left_out));
    for (const auto& [path, target] : options.masks.links) keep_link(path, target);
    // This comes last, since filling a folder changes its time.
    for (const Entry& folder : originals_) {
      const Fd made = open_file(path_in(layer_, folder.path), O_RDONLY | O_DIRECTORY);
      copy_attributes(folder, made.get(), for_root_);
    }
  }

  Paths covered;  // each is empty, absent or one of the links
  Paths folders;  // these lead to the covered paths, and are open to their owner

 private:
  void hide(const std::string& path, bool may_show_empty) {
    if (!reach(path)) return;
    const auto status = may_show_empty ? source_.status(path) : std::nullopt;
    if (!status) return leave_out(path);
    const std::string file = path_in(layer_, path);
    if (S_ISDIR(status->st_mode)) {
      make_folders(file);
      set_overlay_mark(file, kOpaque, "y", for_root_);
    } else {
      create_file(file, S_IFREG | 0444, "");
    }
    finish(path, *status);
  }

  void keep_link(const std::string& path, const std::string& target) {
    const auto status = reach(path) ? source_.status(path) : std::nullopt;
    if (!status) return;
    create_file(path_in(layer_, path), S_IFLNK, target);
    finish(path, *status);
  }

  // Makes the folders above `path`. Returns false if the name needs nothing more.
  bool reach(const std::string& path) {
    if (is_covered(path, covered) || folders.contains(path)) return false;
    const std::string folder(folder_of(path));
    if (folder.empty() || folders.contains(folder)) return true;
    if (!reach(folder)) return false;
    const auto status = source_.status(folder);
    // A folder that is missing stays so, whatever the host comes to put in it.
    if (!status) leave_out(folder);
    if (!status || !S_ISDIR(status->st_mode)) return false;
    make_folders(path_in(layer_, folder));
    folders.insert(folder);
    originals_.push_back({folder, stamp_of(*status), {status->st_uid, status->st_gid}});
    return true;
  }

  void leave_out(const std::string& path) {
    // No file can come to have a name that is too long.
    if (mknod(path_in(layer_, path).c_str(), S_IFCHR, 0) < 0 &&
        (errno != ENAMETOOLONG || path_in(layer_, path).size() >= PATH_MAX)) {
      throw_errno("hide", path);
    }
    covered.insert(path);
  }

  void finish(const std::string& path, const struct stat& original) {
    if (for_root_) {
      check(lchown(path_in(layer_, path).c_str(), original.st_uid, original.st_gid), "hide", path);
    }
    covered.insert(path);
  }

  TreeCursor source_;
  const std::string layer_;
  const bool for_root_;
  std::vector<Entry> originals_;  // of `folders`
};

bool is_whiteout(const struct stat& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

}  // namespace

TreeCopy::TreeCopy(const HostPath& source, const std::string& layers, const Options& options)
    : source_(source.real),
      source_folder_(open_file(source.real, O_RDONLY | O_DIRECTORY)),
      upper_(concat(layers, "/", layer_name(source.real), "/upper")),
      owner_(source.owner),
      layered_(options.layered),
      for_root_(options.for_root),
      left_out_(options.left_out),
      masks_(options.masks) {
  const struct stat status = status_of(source_folder_.get());
  source_device_ = status.st_dev;
  source_inode_ = status.st_ino;
  make_folders(upper_);
  check(chmod(upper_.c_str(), (source.mode & ACCESSPERMS) | S_IRWXU), "set the mode of", upper_);
  hand_over(upper_);
  if (!layered_) {
    fill();
    return;
  }
  if (!masks_.hidden.empty() || !masks_.links.empty()) {
    MaskLayer layer(source_, concat(parent_path(upper_), "/masks"), options);
    covered_ = std::move(layer.covered);
    opened_ = std::move(layer.folders);
  }
  for (const auto& path : left_out_) remove(path);
}

TreeCopy::TreeCopy(Archive& archive, const std::string& near) {
  transfer(archive);
  Strings places{source_};
  for (std::string_view path = near; path.size() > 1; path = parent_path(path)) {
    places.emplace_back(path);
  }
  const std::string parent(parent_path(source_));
  for (const auto& name : list_folder(parent)) places.push_back(join_path(parent, name));
  const auto found = std::ranges::find_if(places, [&](const std::string& path) {
    const auto status = try_status(path);
    return status && static_cast<uint64_t>(status->st_dev) == source_device_ &&
           status->st_ino == source_inode_;
  });
  if (found == places.end() && !can_list(source_)) {
    throw Refusal(concat("the run's workspace is no longer at ", quote(source_)),
                  "do this from inside it, or, if it is lost, make an empty folder there");
  }
  source_folder_ = open_file(found == places.end() ? source_ : *found, O_RDONLY | O_DIRECTORY);
}

void TreeCopy::transfer(Archive& archive) {
  archive.transfer(source_, source_device_, source_inode_, upper_, owner_.uid, owner_.gid, layered_,
                   for_root_, opened_, masks_.hidden, masks_.links, covered_, filled_);
}

Substitute TreeCopy::substitute() const { return {layered_ ? source_ : upper_, owner_, layered_}; }

bool TreeCopy::follow_source() const {
  const auto now = current_path(source_folder_.get());
  if (now) source_ = *now;
  return now.has_value();
}

void TreeCopy::forget_source() {
  source_ = concat(parent_path(upper_), "/nothing");
  make_folders(source_);
  check(chmod(source_.c_str(), status_of(source_folder_.get()).st_mode & ACCESSPERMS), "make",
        source_);
}

bool TreeCopy::leaves_out(std::string_view path) const {
  return is_covered(path, left_out_) || is_covered(path, masks_.hidden);
}

Paths TreeCopy::withheld() const {
  TreeCursor source(source_);
  Paths paths;
  for (const auto& path : masks_.hidden) {
    if (source.status(path)) paths.insert(paths.end(), path);
  }
  for (const auto& [path, target] : masks_.links) {
    if (source.status(path) && read_link(path_in(source_, path)) != target) paths.insert(path);
  }
  return paths;
}

// Tells whether the layer of masks keeps what the source has there from showing.
bool TreeCopy::is_masked(const std::string& lower) const {
  const auto link = masks_.links.find(lower);
  if (link != masks_.links.end() && read_link(path_in(source_, lower)) == link->second)
    return false;
  return is_covered(lower, covered_);
}

void TreeCopy::fill() {
  const auto keep = [&](const std::string& path, bool is_folder) {
    return !left_out_.contains(path) && !masks_.hidden.contains(path) &&
           !masks_.links.contains(path) && (!is_folder || can_list(path_in(source_, path)));
  };
  filled_ = scan_tree(source_, {.keep = keep, .may_change = true});
  method_ = copy_tree(filled_, upper_, for_root_) ? "reflink" : "copy";
  for (const auto& [path, target] : masks_.links) {
    if (!leaves_out(path) && try_status(path_in(source_, path)))
      put(path, S_IFLNK, in_one_piece(target));
  }
}

void TreeCopy::hand_over(const std::string& file) const {
  if (for_root_) check(lchown(file.c_str(), owner_.uid, owner_.gid), "set the owner of", file);
}

void TreeCopy::make_parents(std::string_view path) {
  const std::string folder(folder_of(path));
  if (folder.empty()) return;
  make_parents(folder);
  const auto held = try_status(path_in(upper_, folder));
  if (held && S_ISDIR(held->st_mode)) return;
  const std::string made = path_in(upper_, folder);
  const auto shown = locate(folder);
  remove_tree(made);
  make_folders(made);
  if (shown && S_ISDIR(shown->status.st_mode)) {
    const struct stat& status = shown->status;
    opened_.insert(folder);
    return copy_attributes({folder, stamp_of(status), {status.st_uid, status.st_gid}},
                           open_file(made, O_RDONLY | O_DIRECTORY).get(), for_root_);
  }
  if (layered_) set_overlay_mark(made, kOpaque, "y", for_root_);
  check(chmod(made.c_str(), 0755), "set the mode of", folder);
  hand_over(made);
}

void TreeCopy::remove(const std::string& path) {
  stop_if_asked();
  if (!locate(path)) return;
  make_parents(path);
  const std::string file = path_in(upper_, path);
  remove_tree(file);
  if (locate(path)) check(mknod(file.c_str(), S_IFCHR, 0), "leave out", path);
}

void TreeCopy::put(const std::string& path, mode_t mode, const Pieces& content) {
  make_parents(path);
  const std::string file = path_in(upper_, path);
  remove_tree(file);
  create_file(file, mode, content);
  hand_over(file);
}

void TreeCopy::put_from(const std::string& top, const std::string& path) {
  make_parents(path);
  remove_tree(path_in(upper_, path));
  const std::string folder(folder_of(path));
  const auto keep = [&](const std::string& part, bool is_folder) {
    const std::string whole = path_in(folder, part);
    return is_within(whole, path) && !masks_.hidden.contains(whole) &&
           (!is_folder || can_list(path_in(top, whole)));
  };
  Tree part = scan_tree(path_in(top, folder), {.keep = keep, .may_change = true});
  copy_tree(part, path_in(upper_, folder), for_root_);
  if (layered_ && !part.entries.empty() && part.entries[0].is_folder()) {
    set_overlay_mark(path_in(upper_, path), kOpaque, "y", for_root_);
  }
}

// Returns the source's folder that shows in the upper folder `path`. `parent` is its parent's.
std::optional<std::string> TreeCopy::lower_of(const std::string& path,
                                              const std::optional<std::string>& parent) const {
  const std::string folder = path_in(upper_, path);
  if (!layered_ || overlay_mark(folder, kOpaque, for_root_) == "y") return std::nullopt;
  const auto redirect = for_root_ ? overlay_mark(folder, kRedirect, for_root_) : std::nullopt;
  const std::string name = redirect.value_or(std::string(base_name(path)));
  if (!parent && !name.starts_with('/')) return std::nullopt;
  std::string lower = name.starts_with('/') ? name.substr(1) : path_in(parent.value_or(""), name);
  const auto status = is_masked(lower) ? std::nullopt : try_status(path_in(source_, lower));
  return status && S_ISDIR(status->st_mode) ? std::optional(std::move(lower)) : std::nullopt;
}

std::optional<TreeCopy::Location> TreeCopy::look_in(const Location& folder,
                                                    std::string_view name) const {
  if (!S_ISDIR(folder.status.st_mode)) return std::nullopt;
  const std::string path = path_in(folder.path, name);
  if (const auto held = folder.top == upper_ ? try_status(path_in(upper_, path)) : std::nullopt) {
    if (is_whiteout(*held)) return std::nullopt;
    return Location{upper_, path, *held,
                    S_ISDIR(held->st_mode) ? lower_of(path, folder.merged_with) : std::nullopt};
  }
  if (!folder.merged_with) return std::nullopt;
  const std::string lower = path_in(*folder.merged_with, name);
  const auto original = is_masked(lower) ? std::nullopt : try_status(path_in(source_, lower));
  if (!original) return std::nullopt;
  return Location{source_, lower, *original,
                  S_ISDIR(original->st_mode) ? std::optional(lower) : std::nullopt};
}

std::optional<TreeCopy::Location> TreeCopy::Finder::locate(std::string_view path) {
  Location top{
      copy_.upper_, "", {}, copy_.layered_ ? std::optional<std::string>("") : std::nullopt};
  top.status.st_mode = S_IFDIR;
  size_t depth = 0;
  for (const auto name : split(path, '/')) {
    if (depth == ancestors_.size() || ancestors_[depth].first != name) {
      ancestors_.resize(depth);
      auto shown = copy_.look_in(depth == 0 ? top : ancestors_.back().second, name);
      if (!shown) return std::nullopt;
      ancestors_.emplace_back(name, std::move(*shown));
    }
    ++depth;
  }
  return depth == 0 ? top : ancestors_[depth - 1].second;
}

bool TreeCopy::is_in_reach(const std::string& path, Omissions& omitted) const {
  if (std::max(upper_.size(), source_.size()) + 1 + path.size() < PATH_MAX) return true;
  omitted[path] = "its path is too long";
  return false;
}

void TreeCopy::add_source_paths(const std::string& from, const std::string& at, Paths& paths,
                                Omissions& omitted) const {
  const auto status = TreeCursor(source_).status(from);
  if (!status || !S_ISDIR(status->st_mode)) return;
  const auto keep = [&](const std::string& path, bool is_folder) {
    const std::string original = path_in(from, path);
    if (is_masked(original)) return false;
    if (!is_in_reach(path_in(at, path), omitted) || !is_in_reach(original, omitted)) return false;
    if (!is_folder || can_list(path_in(source_, original))) return true;
    omitted[path_in(at, path)] = kUnreadable;
    return false;
  };
  if (!keep("", /*is_folder=*/true)) return;
  for (const Entry& entry :
       scan_tree(path_in(source_, from), {.keep = keep, .may_change = true}).entries) {
    paths.insert(path_in(at, entry.path));
  }
}

Paths TreeCopy::touched(Omissions& omitted, FolderModes* modes) const {
  Paths paths;
  const auto keep = [&](const std::string& path, bool is_folder) {
    if (!is_in_reach(path, omitted)) return false;
    const auto status = modes && is_folder ? try_status(path_in(upper_, path)) : std::nullopt;
    if (status) modes->emplace_hint(modes->end(), path, status->st_mode);
    return true;
  };
  keep("", /*is_folder=*/true);
  const Tree upper = scan_tree(upper_, {.keep = keep, .unlock = true});
  Omissions never_seen;
  for (const Entry& entry : filled_.entries) {
    if (!upper.find(entry.path) && is_in_reach(entry.path, never_seen)) paths.insert(entry.path);
  }
  Finder finder(*this);
  std::string replaced;  // the folder that was last found to be
  for (const Entry& entry : upper.entries) {
    const Entry* filled = filled_.find(entry.path);
    if (filled && filled->stamp == entry.stamp) continue;
    paths.insert(paths.end(), entry.path);
    if (!layered_) continue;
    const auto shown = entry.is_folder() ? finder.locate(entry.path) : std::nullopt;
    if (shown && shown->merged_with == entry.path) continue;
    if (shown && shown->merged_with)
      add_source_paths(*shown->merged_with, entry.path, paths, omitted);
    if (!replaced.empty() && is_within(entry.path, replaced)) continue;
    replaced = entry.path;
    add_source_paths(entry.path, entry.path, paths, omitted);
  }
  return paths;
}

}  // namespace cordon
