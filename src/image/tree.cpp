#include "image/tree.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

constexpr int kMostLinks = 40;
constexpr size_t kMostParts = 1024;

// A place in the tree. Each move is a call on one name, so it costs the same at any depth.
class Walk {
 public:
  explicit Walk(int root) : folder_(open_file(".", kFolder, 0, root)) {}

  // Returns a symlink's text instead of moving.
  std::optional<std::string> down(const std::string& name) {
    if (beyond_ > 0) {
      ++beyond_;
    } else if (Fd next{openat(folder_.get(), name.c_str(), kFolder | O_CLOEXEC)}) {
      folder_ = std::move(next);
    } else {
      if (errno != ENOENT && errno != ENOTDIR) throw_errno("follow", join_path(path_, name));
      met_file_ = errno == ENOTDIR;
      if (auto target = read_link(name, folder_.get())) return target;
      beyond_ = 1;
    }
    path_.append("/").append(name);
    return {};
  }

  void up() {
    if (path_.empty()) return;
    path_.resize(path_.rfind('/'));
    if (beyond_ > 0) {
      --beyond_;
    } else {
      folder_ = open_file("..", kFolder, 0, folder_.get());
    }
  }

  TreePath place() const { return {path_.empty() ? "/" : path_, beyond_ <= (met_file_ ? 1 : 0)}; }

 private:
  static constexpr int kFolder = O_PATH | O_DIRECTORY | O_NOFOLLOW;

  Fd folder_;              // the deepest on the path that exists
  std::string path_;       // empty at the root
  int beyond_ = 0;         // parts of the path after that folder
  bool met_file_ = false;  // the first of those exists
};

}  // namespace

TreePath resolve_in_tree(int root, std::string_view path) {
  Strings left;  // the next part is at the back
  size_t parts = 0;
  const auto push = [&](std::string_view more) {
    const auto names = split(more, '/');
    parts += names.size();
    if (parts > kMostParts) {
      throw Refusal(concat("the way to the image's ", quote(path),
                           " has more than 1,024 parts, with those of its symlinks"),
                    "use an image with shorter paths");
    }
    left.insert(left.end(), names.rbegin(), names.rend());
  };
  push(path);
  // One call answers for a path that has no symlink on it, as most have not.
  if (!contains(left, "..")) {
    const std::string normal = normal_path(concat("/", path));
    if (find_exact(root, from_root(normal))) return {normal};
  }
  Walk walk(root);
  Strings via;
  for (int links = 0; !left.empty();) {
    const std::string part = std::move(left.back());
    left.pop_back();
    if (part == ".") continue;
    if (part == "..") {
      via.push_back(walk.place().real);
      walk.up();
    } else if (const auto target = walk.down(part)) {
      if (++links > kMostLinks) throw SystemError(concat("follow ", quote(path)), ELOOP);
      via.push_back(join_path(walk.place().real, part));
      if (target->starts_with('/')) walk = Walk(root);
      push(*target);
    }
  }
  TreePath place = walk.place();
  place.via = std::move(via);
  return place;
}

}  // namespace cordon
