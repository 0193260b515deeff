#include "image/pack.hpp"

#include <sched.h>
#include <sys/xattr.h>

#include <map>

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "confine/identity.hpp"
#include "confine/mount_api.hpp"
#include "image/layer.hpp"

namespace cordon {
namespace {

// Returns none unless the file has a hole. The last one is empty, and marks the file's end.
std::vector<TarWriter::Extent> data_extents(int file, const struct stat& status) {
  std::vector<TarWriter::Extent> extents;
  if (status.st_size == 0 || lseek(file, 0, SEEK_HOLE) >= status.st_size) return extents;
  for (off_t start = 0, end = 0; (start = lseek(file, end, SEEK_DATA)) >= 0;) {
    end = std::min(check(lseek(file, start, SEEK_HOLE), "read a sparse file"), status.st_size);
    if (end <= start) break;
    extents.push_back({start, end - start});
  }
  extents.push_back({status.st_size, 0});
  return extents;
}

class TreePacker {
 public:
  TreePacker(const std::string& folder, TreeKind kind, const Strings& left_out, int output)
      : top_(open_file(folder, O_PATH | O_DIRECTORY)),
        is_layer_(kind == TreeKind::kLayer),
        left_out_(left_out),
        tar_(output) {}

  void pack() {
    for (Strings folders{"/"}; !folders.empty();) {
      const std::string path = std::move(folders.back());
      folders.pop_back();
      const Fd folder = open_file(".", O_RDONLY, 0, open_exact(top_.get(), from_root(path)).get());
      if (path != "/") add(path, TarEntry::kFolder, status_of(folder.get()));
      if (path != "/" && is_mount_point(folder)) continue;
      if (is_layer_ && is_opaque(folder)) add_marker(join_path(path, kOpaqueMarker));
      Strings names = list_folder(".", folder.get());
      std::sort(names.begin(), names.end());
      for (const auto& name : names) add_entry(folder.get(), join_path(path, name), folders);
    }
    tar_.finish();
  }

 private:
  static bool is_mount_point(const Fd& folder) {
    struct statx status {};
    return statx(folder.get(), "", AT_EMPTY_PATH, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  }

  // The overlay marks a folder that has replaced one of the layers beneath.
  static bool is_opaque(const Fd& folder) {
    char value = 0;
    return fgetxattr(folder.get(), "user.overlay.opaque", &value, 1) == 1 && value == 'y';
  }

  void add_marker(const std::string& path) {
    tar_.add({TarEntry::kFile, path.substr(1), "", 0600});
  }

  void add(const std::string& path, TarEntry::Kind kind, const struct stat& status,
           const std::string& link = "", const std::vector<TarWriter::Extent>& data = {}) {
    const mode_t kept = is_layer_ && kind != TarEntry::kFolder ? 0777 : 07777;
    const bool is_roots = is_layer_ || status.st_uid == geteuid();
    tar_.add({kind, path.substr(1), link, status.st_mode & kept, status.st_mtim, status.st_size},
             is_roots ? 0 : status.st_uid,
             is_layer_ || status.st_gid == getegid() ? 0 : status.st_gid, data);
  }

  void add_entry(int folder, const std::string& path, Strings& folders) {
    const std::string name(base_name(path));
    if (contains(left_out_, path)) return;
    if (name.starts_with(kWhiteoutPrefix)) {
      throw Refusal(concat("an image cannot hold ", quote(path), ", since a name that starts with ",
                           kWhiteoutPrefix, " marks a deletion there"),
                    "rename or remove it");
    }
    struct stat status {};
    check(fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "inspect", path);
    if (S_ISDIR(status.st_mode)) {
      folders.push_back(path);
    } else if (S_ISLNK(status.st_mode)) {
      add(path, TarEntry::kSymlink, status, read_link(name, folder).value_or(""));
    } else if (S_ISREG(status.st_mode)) {
      add_file(folder, path);
    } else if (is_layer_) {
      // A socket or a FIFO is left out, but what it has replaced stays gone.
      add_marker(join_path(parent_path(path), concat(kWhiteoutPrefix, name)));
    }
  }

  void add_file(int folder, const std::string& path) {
    const Fd file(check(openat(folder, std::string(base_name(path)).c_str(),
                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
                        "read", path));
    const struct stat status = status_of(file.get());
    if (!S_ISREG(status.st_mode)) throw SystemError(concat("read ", quote(path)), ESTALE);
    if (status.st_nlink > 1) {
      const auto [first, is_new] = linked_.try_emplace({status.st_dev, status.st_ino}, path);
      if (!is_new) return add(path, TarEntry::kHardLink, status, first->second.substr(1));
    }
    auto data = data_extents(file.get(), status);
    add(path, TarEntry::kFile, status, "", data);
    if (data.empty()) data.push_back({0, status.st_size});
    off_t end = 0;
    for (const auto& [offset, size] : data) {
      tar_.skip_hole(offset - end);
      tar_.write_all_of(file_bytes(file.get(), offset, size));
      end = offset + size;
    }
  }

  const Fd top_;
  const bool is_layer_;
  const Strings& left_out_;
  TarWriter tar_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
};

// A command may have closed its files even to their owner, who can open them in a user namespace.
void take_rights_over_own_files() {
  const Identity own{geteuid(), getegid()};
  if (own.uid == 0 || unshare(CLONE_NEWUSER) < 0) return;
  write_id_maps(open_file("/proc/self", O_PATH).get(), own, own);
}

class PackedTree {
 public:
  PackedTree(const std::string& folder, TreeKind kind, const Strings& left_out) {
    Pipe pipe = make_pipe();
    constexpr int kPipeSize = 1 << 20;
    fcntl(pipe.write.get(), F_SETPIPE_SZ, kPipeSize);  // only for speed
    packer_ = Process::fork("start to pack the files", [&] {
      part_from_parent({pipe.write.get(), failure_.get()});
      try {
        if (kind == TreeKind::kLayer) take_rights_over_own_files();
        TreePacker(folder, kind, left_out, pipe.write.get()).pack();
      } catch (const Refusal& refusal) {
        write_all(failure_.get(), concat(refusal.what(), "\n", refusal.fix()));
      } catch (const std::exception& error) {
        write_all(failure_.get(), concat(error.what(), "\ncorrect that, and try again"));
      }
    });
    tar_ = std::move(pipe.read);
    bytes_ = file_bytes(tar_.get());
  }

  std::string_view next() {
    const std::string_view bytes = bytes_();
    if (!bytes.empty() || !packer_) return bytes;
    const bool has_ended_well = packer_.wait() == 0;
    check(lseek(failure_.get(), 0, SEEK_SET), "pack the files");
    const std::string failure = read_all(failure_.get());
    if (const size_t end = failure.rfind('\n'); end != kNotFound) {
      throw Refusal(failure.substr(0, end), failure.substr(end + 1));
    }
    if (!has_ended_well) throw std::runtime_error("the process that packs the files was killed");
    return {};
  }

 private:
  const Fd failure_ = memory_file();  // gets the cause and the fix
  Process packer_;
  Fd tar_;
  ByteSource bytes_;
};

}  // namespace

ByteSource pack_tree(const std::string& folder, TreeKind kind, const Strings& left_out) {
  return [tree = std::make_shared<PackedTree>(folder, kind, left_out)] { return tree->next(); };
}

}  // namespace cordon
