#include "image/tree.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "plan/plan.hpp"

namespace cordon {
namespace {

constexpr int kMostLinks = 40;
constexpr size_t kMostParts = 1024;

// Tracks a place in the tree. Each move is a call on one name, so it costs the same at any depth.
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

// Returns the shortest of `targets` that holds `path`, or else `path`.
std::string_view outermost(std::string_view path, const Targets& targets) {
  for (size_t end = path.find('/', 1); end != std::string_view::npos;
       end = path.find('/', end + 1)) {
    if (targets.contains(path.substr(0, end))) return path.substr(0, end);
  }
  return path;
}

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

std::string_view top_of(std::string_view path) { return path.substr(0, path.find('/', 1)); }

bool lies_in_image(std::string_view target, const Targets& targets) {
  return !is_kernel_path(target) && outermost(target, targets) == target;
}

void check_not_root(std::string_view target) {
  if (target == "/") {
    throw Refusal("a grant at / would cover the image", "grant the folders that you need");
  }
}

std::string redirected(const Redirects& redirects, const Targets& targets,
                       const std::string& path) {
  const auto found = redirects.find(outermost(path, targets));
  return found == redirects.end() ? path : rebase_path(path, found->first, found->second);
}

void refuse_redirect(std::string_view from, std::string_view to) {
  throw Refusal(concat("the image's ", quote(from), " leads to ", quote(to),
                       ", where the sandbox has something else"),
                "use an image without that symlink, or grant at another path");
}

// A mount that a symlink sends into a grant would cover the host's files, or make its mount point
// among them. So a redirect may put one target inside another only if that is a private folder.
void check_redirects(const Redirects& redirects, const Targets& targets,
                     const Targets& not_private) {
  for (const auto& [from, to] : redirects) {
    if (to == "/" || is_kernel_path(to)) refuse_redirect(from, to);
  }
  std::map<std::string, Strings, std::less<>> arrivals;
  for (const auto& target : targets)
    arrivals[redirected(redirects, targets, target)].push_back(target);
  for (const auto& target : targets) {
    const std::string place = redirected(redirects, targets, target);
    const auto own_redirect = redirects.find(outermost(target, targets));
    const bool shares_place = own_redirect != redirects.end() && arrivals[place].size() > 1;
    std::string_view around = shares_place ? place : parent_path(place);
    while (around.size() > 1 && !arrivals.contains(around)) around = parent_path(around);
    if (around.size() <= 1) continue;
    for (const auto& holder : arrivals.find(around)->second) {
      const auto holders_redirect = redirects.find(outermost(holder, targets));
      if (holders_redirect == own_redirect || !not_private.contains(holder)) continue;
      const auto& [from, to] = *(own_redirect != redirects.end() ? own_redirect : holders_redirect);
      refuse_redirect(from, to);
    }
  }
}

}  // namespace cordon
