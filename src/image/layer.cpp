#include "image/layer.hpp"

#include <sys/stat.h>

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

constexpr size_t kMostEntries = 2'000'000;
constexpr size_t kMostPathBytes = size_t{512} << 20;  // that a layer keeps in memory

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
  Unpacker(int root, const LayerStack& beneath, size_t& entries, FrameWriter* frame)
      : root_(root), stack_(root, beneath), entries_(entries), frame_(frame) {}

  void add(const TarEntry& entry, TarReader& reader) {
    count_entry();
    const std::string path = path_in_image(entry.name);
    if (path == "/") return;
    const std::string name(base_name(path));
    if (name.starts_with(kWhiteoutPrefix)) return white_out(std::string(parent_path(path)), name);
    enter(parent_path(path));
    const std::string real = join_path(folder_path_, name);
    note_written(real, entry.kind);
    if (entry.kind == TarEntry::kHardLink) return link(path_in_image(entry.link), real);
    // Two runs could talk through a FIFO.
    if (entry.kind == TarEntry::kSpecial) return remove(folder_.get(), real);
    if (entry.kind == TarEntry::kFolder) {
      return make_folder(folder_.get(), real, entry.mode, entry.modified);
    }
    // Most names are new, so it is faster to try first and to look only after a failure.
    if (create(real, entry, reader)) return;
    discard(folder_.get(), real);
    if (!create(real, entry, reader)) throw_errno("create", path);
  }

  bool has_looked_beneath() const { return has_looked_beneath_; }

  // Call it last, since each new entry changes the time of its folder.
  void date_folders() const {
    for (const auto& [path, modified] : folder_times_) {
      const Fd folder = find_exact(root_, from_root(path));
      if (folder) utimensat(folder.get(), ".", both_times(modified).data(), 0);
    }
  }

 private:
  const LayerStack& whole_stack() {
    has_looked_beneath_ = true;
    return stack_;
  }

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

  // Makes a file or a symlink. Returns false if the name is taken.
  bool create(const std::string& real, const TarEntry& entry, TarReader& reader) const {
    const int folder = folder_.get();
    const std::string name(base_name(real));
    constexpr int kNew = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    const int made = entry.kind == TarEntry::kFile
                         ? openat(folder, name.c_str(), kNew, S_IRUSR)
                         : symlinkat(entry.link.c_str(), folder, name.c_str());
    if (made < 0 && errno == EEXIST) return false;
    check(made, "create", entry.name);
    if (entry.kind == TarEntry::kFile) {
      write_file(Fd(made), real, entry, reader);
    } else {
      check(utimensat(folder, name.c_str(), both_times(entry.modified).data(), AT_SYMLINK_NOFOLLOW),
            "create", entry.name);
    }
    return true;
  }

  void make_folder(int parent, const std::string& real, mode_t mode,
                   std::optional<timespec> modified) {
    const std::string name(base_name(real));
    if (mkdirat(parent, name.c_str(), S_IRWXU) < 0) {
      if (errno != EEXIST) throw_errno("create", real);
      if (!is_folder(parent, name)) {
        discard(parent, real);
        check(mkdirat(parent, name.c_str(), S_IRWXU), "create", real);
        // What it replaces covered any folder beneath, whose entries must not come back.
        const Fd folder = open_exact(parent, name);
        for (const auto& child : whole_stack().list(real)) put_whiteout(folder.get(), child);
      }
    }
    // Its owner has to be able to fill it and to remove it.
    check(fchmodat(parent, name.c_str(), (mode & 01777) | S_IRWXU, 0), "create", real);
    if (modified) folder_times_[real] = *modified;
  }

  Fd own_folder(const std::string& real) const {
    Fd folder = find_exact(root_, from_root(real));
    return folder && S_ISDIR(status_of(folder.get()).st_mode) ? std::move(folder) : Fd();
  }

  // A folder that the layer does not list keeps the mode and time that it has beneath.
  Fd open_or_make(const std::string& real) {
    if (Fd folder = own_folder(real)) return folder;
    const Fd parent = open_or_make(std::string(parent_path(real)));
    const auto beneath = whole_stack().find(real);
    if (beneath && !S_ISDIR(beneath->status.st_mode)) {
      throw SystemError(concat("open ", quote(real)), ENOTDIR);
    }
    count_entry();
    make_folder(parent.get(), real, beneath ? beneath->status.st_mode : 0755,
                beneath ? std::optional(beneath->status.st_mtim) : std::nullopt);
    return open_exact(parent.get(), std::string(base_name(real)));
  }

  std::string resolve(std::string_view path) {
    TreePath place = stack_.resolve(path);
    if (!place.via.empty() || !own_folder(place.real)) has_looked_beneath_ = true;
    return std::move(place.real);
  }

  void enter(std::string_view path) {
    if (path == entered_as_) return;
    folder_path_ = resolve(path);
    folder_ = open_or_make(folder_path_);
    // A new entry could cover a symlink on the way.
    entered_as_ = path == folder_path_ ? path : "";
  }

  // Takes an entry out of this tree, which may uncover one beneath.
  void discard(int folder, const std::string& real) {
    const std::string name(base_name(real));
    if (!path_exists(name, folder)) return;
    frame_ ? frame_->set_aside(real) : remove_tree(name, folder);
  }

  void put_whiteout(int folder, const std::string& name) {
    count_entry();
    check(mknodat(folder, name.c_str(), S_IFCHR, 0), "remove", name);
  }

  void remove(int folder, const std::string& real) {
    discard(folder, real);
    if (whole_stack().find(real)) put_whiteout(folder, std::string(base_name(real)));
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
    const std::string name = marker.substr(kWhiteoutPrefix.size());
    if (name.empty() || name == "." || name == "..") {
      throw bad_image(concat("a layer has the whiteout ", quote(marker)));
    }
    if (is_replaced(folder)) return;
    enter(folder);
    if (marker == kOpaqueMarker) return remove_lower(folder_path_);
    const std::string path = join_path(folder_path_, name);
    if (!written_.contains(path)) return remove(folder_.get(), path);
    if (is_folder(folder_.get(), name)) remove_lower(path);
  }

  // Empties a folder of what earlier layers put there.
  void remove_lower(const std::string& top) {
    for (Strings left{top}; !left.empty();) {
      const std::string path = std::move(left.back());
      left.pop_back();
      if (!cleared_.insert(path).second) continue;
      const Fd folder = open_exact(root_, from_root(path));
      for (const auto& name : whole_stack().list(path)) {
        std::string child = join_path(path, name);
        if (!written_.contains(child)) {
          remove(folder.get(), child);
        } else if (is_folder(folder.get(), name)) {
          left.push_back(std::move(child));
        }
      }
    }
  }

  void link(const std::string& original, const std::string& real) {
    const std::string source = join_path(resolve(parent_path(original)), base_name(original));
    // tar writes a file that it is given twice as a link to itself.
    if (source == real) return;
    if (written_as(source) == TarEntry::kSpecial) return remove(folder_.get(), real);
    discard(folder_.get(), real);
    const auto found = stack_.find(source);
    if (!found || original == "/") {
      throw bad_image(concat("a layer links to ", quote(original), ", which is not in the image"));
    }
    if (found->layer != root_) has_looked_beneath_ = true;
    const Fd from = open_exact(found->layer, from_root(parent_path(source)));
    check(linkat(from.get(), std::string(base_name(source)).c_str(), folder_.get(),
                 std::string(base_name(real)).c_str(), 0),
          "link to", original);
  }

  void write_file(const Fd& file, const std::string& real, const TarEntry& entry,
                  TarReader& reader) const {
    const auto offset = reader.plain_offset();
    off_t end = 0;
    for (auto block = reader.read(); !block.bytes.empty(); block = reader.read()) {
      if (frame_ && offset && end == 0) frame_->leave_out(*offset, entry.size, real);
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
  const LayerStack stack_;  // with `root_` on top
  size_t& entries_;
  FrameWriter* const frame_;
  bool has_looked_beneath_ = false;
  Fd folder_;
  std::string folder_path_, entered_as_;
  std::unordered_map<std::string, TarEntry::Kind> written_;  // by this layer; the folders above too
  size_t path_bytes_ = 0;
  std::unordered_map<std::string, timespec> folder_times_;
  std::unordered_set<std::string> cleared_;  // hold nothing of earlier layers
};

}  // namespace

bool apply_layer(int root, const LayerStack& beneath, ByteSource layer, size_t& entries,
                 FrameWriter* frame) {
  TarReader reader(std::move(layer), TarReader::kPlainTar);
  Unpacker unpacker(root, beneath, entries, frame);
  while (const auto entry = reader.next()) unpacker.add(*entry, reader);
  unpacker.date_folders();
  return unpacker.has_looked_beneath();
}

}  // namespace cordon
