#include "image/layer.hpp"

#include <sys/stat.h>

#include <array>
#include <unordered_set>

#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "image/tree.hpp"

namespace cordon {
namespace {

constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";

std::string path_in_image(std::string_view name) {
  if (contains(split(name, '/'), "..")) {
    throw bad_image(concat("a layer's entry ", quote(name), " has '..' in its path"));
  }
  return normal_path(concat("/", name));
}

bool is_folder(int folder, const std::string& name) {
  struct stat status {};
  return fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode);
}

// Every change is one call on a single name in a folder that was opened without following any
// symlink. The image's own symlinks are resolved beforehand, as text, within the tree.
class Unpacker {
 public:
  explicit Unpacker(int root) : root_(root) {}

  void add(const TarEntry& entry, const std::function<TarReader::Block()>& content) {
    const std::string path = path_in_image(entry.name);
    if (path == "/") return;
    const std::string name(base_name(path));
    const int folder = enter(parent_path(path));
    if (name.starts_with(kWhiteout)) return white_out(name);
    for (std::string at = join_path(folder_path_, name); at != "/" && written_.insert(at).second;) {
      at = std::string(parent_path(at));
    }
    const bool merges = entry.kind == TarEntry::kFolder && is_folder(folder, name);
    if (!merges && path_exists(name, folder)) remove(name);
    switch (entry.kind) {
      case TarEntry::kFolder:
        if (!merges) check(mkdirat(folder, name.c_str(), S_IRWXU), "create", path);
        // Its owner has to be able to fill it and to remove it.
        check(fchmodat(folder, name.c_str(), (entry.mode & 01777) | S_IRWXU, 0), "create", path);
        break;
      case TarEntry::kFile:
        write_file(open_file(name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR, folder), entry, content);
        break;
      case TarEntry::kSymlink:
        check(symlinkat(entry.link.c_str(), folder, name.c_str()), "create", path);
        break;
      case TarEntry::kHardLink:
        link(path_in_image(entry.link), folder, name);
        break;
      case TarEntry::kSpecial:  // a FIFO would be a channel between runs
        break;
    }
  }

 private:
  Fd open_or_make(const std::string& real) const {
    Fd folder = find_exact(root_, from_root(real));
    if (folder) return folder;
    if (errno != ENOENT) throw_errno("open", real);
    const Fd parent = open_or_make(std::string(parent_path(real)));
    const std::string name(base_name(real));
    check(mkdirat(parent.get(), name.c_str(), S_IRWXU), "create", real);
    check(fchmodat(parent.get(), name.c_str(), 0755, 0), "create", real);
    return open_exact(parent.get(), name);
  }

  int enter(std::string_view path) {
    if (path != entered_as_) {
      folder_path_ = resolve_in_tree(root_, path).real;
      folder_ = open_or_make(folder_path_);
      entered_as_ = path;
    }
    return folder_.get();
  }

  void remove(const std::string& name) {
    remove_tree(name, folder_.get());
    entered_as_.clear();  // the way here may have led through it
  }

  void white_out(const std::string& marker) {
    if (marker == kOpaque) return remove_lower(folder_path_);
    const std::string name = marker.substr(kWhiteout.size());
    if (name.empty() || name == "." || name == "..") {
      throw bad_image(concat("a layer has the whiteout ", quote(marker)));
    }
    const std::string path = join_path(folder_path_, name);
    if (!written_.contains(path)) return remove(name);
    if (is_folder(folder_.get(), name)) remove_lower(path);
  }

  // Empties a folder of what earlier layers put there.
  void remove_lower(const std::string& top) {
    entered_as_.clear();
    for (Strings left{top}; !left.empty();) {
      const std::string path = std::move(left.back());
      left.pop_back();
      if (!cleared_.insert(path).second) continue;
      const Fd folder = open_exact(root_, from_root(path));
      for (const auto& name : list_folder(".", folder.get())) {
        std::string child = join_path(path, name);
        if (!written_.contains(child)) {
          remove_tree(name, folder.get());
        } else if (is_folder(folder.get(), name)) {
          left.push_back(std::move(child));
        }
      }
    }
  }

  void link(const std::string& original, int folder, const std::string& name) const {
    const Fd from =
        find_exact(root_, from_root(resolve_in_tree(root_, parent_path(original)).real));
    const std::string source(base_name(original));
    if (!from || original == "/" || !path_exists(source, from.get())) {
      throw bad_image(concat("a layer links to ", quote(original), ", which is not in the image"));
    }
    check(linkat(from.get(), source.c_str(), folder, name.c_str(), 0), "link to", original);
  }

  static void write_file(const Fd& file, const TarEntry& entry,
                         const std::function<TarReader::Block()>& content) {
    off_t end = 0;
    for (auto block = content(); !block.bytes.empty(); block = content()) {
      if (block.offset != end)
        check(lseek(file.get(), block.offset, SEEK_SET), "write", entry.name);
      write_all(file.get(), block.bytes);
      end = block.offset + static_cast<off_t>(block.bytes.size());
    }
    if (end < entry.size) check(ftruncate(file.get(), entry.size), "write", entry.name);
    check(fchmod(file.get(), (entry.mode & 0777) | S_IRUSR), "write", entry.name);
    // Python's compiled files are valid only beside sources of the same age.
    const std::array<timespec, 2> times{{{entry.modified}, {entry.modified}}};
    check(futimens(file.get(), times.data()), "write", entry.name);
  }

  int root_;
  Fd folder_;
  std::string folder_path_, entered_as_;
  std::unordered_set<std::string> written_;  // by this layer, with the folders above
  std::unordered_set<std::string> cleared_;  // hold nothing of earlier layers
};

}  // namespace

void apply_layer(int root, ByteSource layer, size_t& entries) {
  TarReader reader(std::move(layer), TarReader::kPlainTar);
  Unpacker unpacker(root);
  while (const auto entry = reader.next()) {
    if (++entries > kMostImageEntries) {
      throw Refusal("the image has more than 2,000,000 entries", "use a smaller image");
    }
    unpacker.add(*entry, [&] { return reader.read(); });
  }
}

void add_mount_points(int root) {
  Unpacker unpacker(root);
  const auto add = [&](const std::string& path, TarEntry::Kind kind, mode_t mode) {
    const TreePath folder = resolve_in_tree(root, parent_path(path));
    if (is_folder(root, from_root(folder.real)) &&
        !path_exists(from_root(join_path(folder.real, base_name(path))), root)) {
      unpacker.add({kind, path, "/run", mode}, [] { return TarReader::Block{}; });
    }
  };
  for (const char* name : {"passwd", "group", "hosts", "resolv.conf"}) {
    add(concat("/etc/", name), TarEntry::kFile, 0644);
  }
  add("/var/tmp", TarEntry::kFolder, 01777);
  add("/var/run", TarEntry::kSymlink, 0777);
}

}  // namespace cordon
