#include "image/layer.hpp"

#include <sys/stat.h>

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "image/tree.hpp"

namespace cordon {
namespace {

constexpr size_t kMostEntries = 2'000'000;
constexpr size_t kMostPathBytes = size_t{512} << 20;  // that a layer keeps in memory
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

// Python's compiled files and fontconfig's caches are valid only beside sources of the same age.
std::array<timespec, 2> both_times(timespec modified) { return {modified, modified}; }

// Every change is one call on a single name in a folder that was opened without following any
// symlink. The image's own symlinks are resolved beforehand, as text, within the tree.
class Unpacker {
 public:
  Unpacker(int root, size_t& entries) : root_(root), entries_(entries) {}

  void add(const TarEntry& entry, const std::function<TarReader::Block()>& content) {
    count_entry();
    const std::string path = path_in_image(entry.name);
    if (path == "/") return;
    const std::string name(base_name(path));
    if (name.starts_with(kWhiteout)) return white_out(std::string(parent_path(path)), name);
    enter(parent_path(path));
    const std::string real = join_path(folder_path_, name);
    note_written(real, entry.kind);
    if (entry.kind == TarEntry::kHardLink) return link(path_in_image(entry.link), name);
    if (entry.kind == TarEntry::kSpecial)
      return remove(name);  // two runs could talk through a FIFO
    // Most names are new, so it is faster to try first and to look only after a failure.
    if (!create(name, entry, content)) {
      if (entry.kind != TarEntry::kFolder || !is_folder(folder_.get(), name)) {
        remove(name);
        if (!create(name, entry, content)) throw_errno("create", path);
      }
    }
    if (entry.kind != TarEntry::kFolder) return;
    // Its owner has to be able to fill it and to remove it.
    check(fchmodat(folder_.get(), name.c_str(), (entry.mode & 01777) | S_IRWXU, 0), "create", path);
    folder_times_[real] = entry.modified;
  }

  // Call it last, since each new entry changes the time of its folder.
  void date_folders() const {
    for (const auto& [path, modified] : folder_times_) {
      const Fd folder = find_exact(root_, from_root(path));
      if (folder) utimensat(folder.get(), ".", both_times(modified).data(), 0);
    }
  }

 private:
  void count_entry() {
    if (++entries_ <= kMostEntries) return;
    throw Refusal("the image has more than 2,000,000 entries", "use a smaller image");
  }

  void note_written(std::string real, TarEntry::Kind kind) {
    for (; real != "/"; real.resize(parent_path(real).size()), kind = TarEntry::kFolder) {
      if (!written_.insert_or_assign(real, kind).second) return;
      if ((path_bytes_ += real.size()) > kMostPathBytes) {
        throw Refusal("a layer's paths add up to more than 512 MiB", "use a smaller image");
      }
    }
  }

  std::optional<TarEntry::Kind> written_as(const std::string& real) const {
    const auto found = written_.find(real);
    return found == written_.end() ? std::nullopt : std::optional(found->second);
  }

  // Returns false if the name is taken.
  bool create(const std::string& name, const TarEntry& entry,
              const std::function<TarReader::Block()>& content) const {
    const int folder = folder_.get();
    constexpr int kNew = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    const int made = entry.kind == TarEntry::kFile ? openat(folder, name.c_str(), kNew, S_IRUSR)
                     : entry.kind == TarEntry::kFolder
                         ? mkdirat(folder, name.c_str(), S_IRWXU)
                         : symlinkat(entry.link.c_str(), folder, name.c_str());
    if (made < 0 && errno == EEXIST) return false;
    check(made, "create", entry.name);
    if (entry.kind == TarEntry::kFile) write_file(Fd(made), entry, content);
    if (entry.kind == TarEntry::kSymlink) {
      check(utimensat(folder, name.c_str(), both_times(entry.modified).data(), AT_SYMLINK_NOFOLLOW),
            "create", entry.name);
    }
    return true;
  }

  Fd open_or_make(const std::string& real) {
    Fd folder = find_exact(root_, from_root(real));
    if (folder) return folder;
    if (errno != ENOENT) throw_errno("open", real);
    const Fd parent = open_or_make(std::string(parent_path(real)));
    const std::string name(base_name(real));
    count_entry();
    check(mkdirat(parent.get(), name.c_str(), S_IRWXU), "create", real);
    check(fchmodat(parent.get(), name.c_str(), 0755, 0), "create", real);
    return open_exact(parent.get(), name);
  }

  void enter(std::string_view path) {
    if (path == entered_as_) return;
    folder_path_ = resolve_in_tree(root_, path).real;
    folder_ = open_or_make(folder_path_);
    entered_as_ = path;
  }

  void remove(const std::string& name) {
    if (!path_exists(name, folder_.get())) return;
    remove_tree(name, folder_.get());
    entered_as_.clear();  // the cached folder may have been reached through it
  }

  // Some builders list whiteouts for the contents of a folder that the layer has replaced.
  bool is_replaced(std::string_view folder) const {
    for (; folder != "/"; folder = parent_path(folder)) {
      const auto kind = written_as(std::string(folder));
      if (kind && kind != TarEntry::kFolder) return true;
    }
    return false;
  }

  void white_out(const std::string& folder, const std::string& marker) {
    const std::string name = marker.substr(kWhiteout.size());
    if (name.empty() || name == "." || name == "..") {
      throw bad_image(concat("a layer has the whiteout ", quote(marker)));
    }
    if (is_replaced(folder)) return;
    enter(folder);
    if (marker == kOpaque) return remove_lower(folder_path_);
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

  void link(const std::string& original, const std::string& name) {
    const std::string source(base_name(original));
    const std::string holder = resolve_in_tree(root_, parent_path(original)).real;
    // tar writes a file that it is given twice as a link to itself.
    if (holder == folder_path_ && source == name) return;
    remove(name);
    if (written_as(join_path(holder, source)) == TarEntry::kSpecial) return;
    const Fd from = find_exact(root_, from_root(holder));
    if (!from || original == "/" || !path_exists(source, from.get())) {
      throw bad_image(concat("a layer links to ", quote(original), ", which is not in the image"));
    }
    check(linkat(from.get(), source.c_str(), folder_.get(), name.c_str(), 0), "link to", original);
  }

  static void write_file(const Fd& file, const TarEntry& entry,
                         const std::function<TarReader::Block()>& content) {
    off_t end = 0;
    for (auto block = content(); !block.bytes.empty(); block = content()) {
      if (block.offset < end || block.offset > entry.size) {
        throw bad_image(concat("the sparse file ", quote(entry.name), " is damaged"));
      }
      if (block.offset != end)
        check(lseek(file.get(), block.offset, SEEK_SET), "write", entry.name);
      write_all(file.get(), block.bytes);
      end = block.offset + static_cast<off_t>(block.bytes.size());
    }
    if (end < entry.size) check(ftruncate(file.get(), entry.size), "write", entry.name);
    check(fchmod(file.get(), (entry.mode & 0777) | S_IRUSR), "write", entry.name);
    check(futimens(file.get(), both_times(entry.modified).data()), "write", entry.name);
  }

  int root_;
  size_t& entries_;
  Fd folder_;
  std::string folder_path_, entered_as_;
  std::unordered_map<std::string, TarEntry::Kind> written_;  // by this layer; the folders above too
  size_t path_bytes_ = 0;
  std::unordered_map<std::string, timespec> folder_times_;
  std::unordered_set<std::string> cleared_;  // hold nothing of earlier layers
};

}  // namespace

void apply_layer(int root, ByteSource layer, size_t& entries) {
  TarReader reader(std::move(layer), TarReader::kPlainTar);
  Unpacker unpacker(root, entries);
  while (const auto entry = reader.next()) unpacker.add(*entry, [&] { return reader.read(); });
  unpacker.date_folders();
}

void add_mount_points(int root) {
  size_t entries = 0;
  Unpacker unpacker(root, entries);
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
