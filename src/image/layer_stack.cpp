#include "image/layer_stack.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

constexpr int kMostLinks = 40;
constexpr size_t kMostParts = 1024;
constexpr int kFolderOnly = O_PATH | O_DIRECTORY | O_NOFOLLOW;

// Tracks a place in the stack. A move is a call on one name for each layer that has the present
// folder, so it costs the same at any depth.
class Walk {
 public:
  explicit Walk(const std::vector<int>& layers) {
    for (const int layer : layers) places_.push_back({layer});
  }

  std::optional<LayerStack::Entry> look(const std::string& name) const {
    const auto found = topmost(name);
    if (!found) return {};
    return LayerStack::Entry{found->first->layer, found->second};
  }

  // Returns a symlink's text instead of moving.
  std::optional<std::string> down(const std::string& name) {
    if (beyond_ > 0) {
      ++beyond_;
    } else if (!enter(name)) {
      const auto found = topmost(name);
      met_file_ = found.has_value();
      if (found && S_ISLNK(found->second.st_mode)) return read_link(name, found->first->folder());
      beyond_ = 1;
    }
    path_.append("/").append(name);
    return {};
  }

  // Returns false, and stays, unless `name` is a folder.
  bool enter(const std::string& name) {
    bool entered = false;
    for (Place& place : places_) {
      if (place.depth != depth_) continue;
      if (Fd next{openat(place.folder(), name.c_str(), kFolderOnly | O_CLOEXEC)}) {
        place.opened = std::move(next);
        ++place.depth;
        entered = true;
      } else if (errno == ENOTDIR) {
        break;  // it covers the folders beneath it
      } else if (errno != ENOENT) {
        throw_errno("follow", join_path(path_, name));
      }
    }
    if (entered) ++depth_;
    return entered;
  }

  bool enter_all(std::string_view real) {
    const auto parts = split(real, '/');
    return std::all_of(parts.begin(), parts.end(),
                       [&](auto part) { return enter(std::string(part)); });
  }

  void up() {
    if (path_.empty()) return;
    path_.resize(path_.rfind('/'));
    if (beyond_ > 0) {
      --beyond_;
      return;
    }
    for (Place& place : places_) {
      if (place.depth != depth_) continue;
      place.opened = open_file("..", kFolderOnly, 0, place.folder());
      --place.depth;
    }
    --depth_;
  }

  Strings list() const {
    std::set<std::string> seen;
    Strings names;
    for (const Place& place : places_) {
      if (place.depth != depth_) continue;
      for (auto& name : list_folder(".", place.folder())) {
        struct stat status {};
        check(fstatat(place.folder(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "inspect", name);
        if (seen.insert(name).second && !is_whiteout(status)) names.push_back(std::move(name));
      }
    }
    return names;
  }

  TreePath place() const { return {path_.empty() ? "/" : path_, beyond_ <= (met_file_ ? 1 : 0)}; }

 private:
  // The deepest folder on the path that one layer adds to.
  struct Place {
    int layer;
    Fd opened;
    int depth = 0;
    int folder() const { return opened ? opened.get() : layer; }
  };

  std::optional<std::pair<const Place*, struct stat>> topmost(const std::string& name) const {
    for (const Place& place : places_) {
      if (place.depth != depth_) continue;
      struct stat status {};
      if (fstatat(place.folder(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (is_whiteout(status)) break;
        return std::pair(&place, status);
      }
      if (errno != ENOENT) throw_errno("inspect", join_path(path_, name));
    }
    return {};
  }

  std::vector<Place> places_;
  int depth_ = 0;          // of the deepest folder on the path that exists
  std::string path_;       // empty at the root
  int beyond_ = 0;         // parts of the path after that folder
  bool met_file_ = false;  // the first of those exists
};

}  // namespace

LayerStack::LayerStack(const Strings& folders) {
  for (const auto& folder : folders) {
    owned_.push_back(std::make_shared<Fd>(open_file(folder, O_PATH | O_DIRECTORY)));
    layers_.push_back(owned_.back()->get());
  }
}

LayerStack::LayerStack(int top, LayerStack beneath) : LayerStack(std::move(beneath)) {
  layers_.insert(layers_.begin(), top);
}

TreePath LayerStack::resolve(std::string_view path) const {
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
  // One call answers for a path in the top layer that has no symlink on it.
  if (!layers_.empty() && !contains(left, "..")) {
    const std::string normal = normal_path(concat("/", path));
    const Fd found = find_exact(layers_[0], from_root(normal));
    if (found && !is_whiteout(status_of(found.get()))) return {normal};
  }
  Walk walk(layers_);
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
      if (target->starts_with('/')) walk = Walk(layers_);
      push(*target);
    }
  }
  TreePath place = walk.place();
  place.via = std::move(via);
  return place;
}

std::optional<std::string> LayerStack::read(std::string_view path) const {
  const std::string real = resolve(path).real;
  const auto entry = find(real);
  return entry ? read_if_regular(from_root(real), entry->layer) : std::nullopt;
}

std::optional<LayerStack::Entry> LayerStack::find(std::string_view real) const {
  Walk walk(layers_);
  if (real == "/") return walk.look(".");
  if (!walk.enter_all(parent_path(real))) return {};
  return walk.look(std::string(base_name(real)));
}

bool LayerStack::has_folder(std::string_view real) const { return Walk(layers_).enter_all(real); }

Strings LayerStack::list(std::string_view real) const {
  Walk walk(layers_);
  return walk.enter_all(real) ? walk.list() : Strings();
}

}  // namespace cordon
