#include "workspace/copy/mask_layer.hpp"

#include <climits>

#include "base/error.hpp"
#include "base/file.hpp"
#include "workspace/copy/copy_file.hpp"
#include "workspace/copy/copy_tree.hpp"
#include "workspace/copy/overlay.hpp"

namespace cordon {
namespace {

class LayerBuilder {
 public:
  LayerBuilder(const std::string& source, const std::string& layer, bool for_root)
      : source_(source), layer_(layer), for_root_(for_root) {
    make_folders(layer);
  }

  void hide(const std::string& path, bool may_show_empty) {
    if (!reach(path)) return;
    const auto status = may_show_empty ? source_.status(path) : std::nullopt;
    if (!status) return leave_out(path);
    const std::string file = path_in(layer_, path);
    if (S_ISDIR(status->st_mode)) {
      make_folders(file);
      set_overlay_mark(file, kOpaque, "y", for_root_);
    } else {
      create_file(file, S_IFREG | 0444, in_one_piece(""));
    }
    finish(path, *status);
  }

  void keep_link(const std::string& path, const std::string& target) {
    const auto status = reach(path) ? source_.status(path) : std::nullopt;
    if (!status) return;
    create_file(path_in(layer_, path), S_IFLNK, in_one_piece(target));
    finish(path, *status);
  }

  MaskLayer finish() && {
    // Last, since filling a folder changes its time.
    for (const Entry& folder : folders_) {
      const Fd made = open_file(path_in(layer_, folder.path), O_RDONLY | O_DIRECTORY);
      copy_attributes(folder, made.get(), for_root_);
    }
    return std::move(made_);
  }

 private:
  // Makes the folders above `path`. False if the name needs nothing more.
  bool reach(const std::string& path) {
    if (is_covered(path, made_.covered) || made_.folders.contains(path)) return false;
    const std::string folder(folder_of(path));
    if (folder.empty() || made_.folders.contains(folder)) return true;
    if (!reach(folder)) return false;
    const auto status = source_.status(folder);
    // A folder that is missing stays so, whatever the host comes to put in it.
    if (!status) leave_out(folder);
    if (!status || !S_ISDIR(status->st_mode)) return false;
    make_folders(path_in(layer_, folder));
    made_.folders.insert(folder);
    folders_.push_back({folder, stamp_of(*status), {status->st_uid, status->st_gid}});
    return true;
  }

  void leave_out(const std::string& path) {
    // No file can come to have a name that is too long.
    if (mknod(path_in(layer_, path).c_str(), S_IFCHR, 0) < 0 &&
        (errno != ENAMETOOLONG || path_in(layer_, path).size() >= PATH_MAX)) {
      throw_errno("hide", path);
    }
    made_.covered.insert(path);
  }

  void finish(const std::string& path, const struct stat& original) {
    if (for_root_) {
      check(lchown(path_in(layer_, path).c_str(), original.st_uid, original.st_gid), "hide", path);
    }
    made_.covered.insert(path);
  }

  TreeCursor source_;
  const std::string& layer_;
  const bool for_root_;
  MaskLayer made_;
  std::vector<Entry> folders_;
};

}  // namespace

MaskLayer make_mask_layer(const std::string& source, const std::string& layer, const Masks& masks,
                          const Paths& left_out, bool for_root) {
  LayerBuilder builder(source, layer, for_root);
  for (const auto& path : masks.hidden) builder.hide(path, !is_covered(path, left_out));
  for (const auto& [path, target] : masks.links) builder.keep_link(path, target);
  return std::move(builder).finish();
}

}  // namespace cordon
