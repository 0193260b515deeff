#include "image/bundle.hpp"

#include <sys/stat.h>

#include "base/file.hpp"
#include "base/path.hpp"
#include "image/layer.hpp"

namespace cordon {
namespace {

std::string member_path(std::string_view name) { return normal_path(concat("/", name)); }

}  // namespace

Bundle::Bundle(const std::string& path, const std::string& spool_folder)
    : file_(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) < 0) {
    throw Refusal(concat("cannot read ", quote(path), ": ", error_text(errno)),
                  "name an image's archive or folder");
  }
  is_folder_ = S_ISDIR(status.st_mode);
  if (is_folder_) return;
  index(S_ISREG(status.st_mode) && lseek(file_.get(), 0, SEEK_CUR) == 0, spool_folder);
}

void Bundle::index(bool seekable, const std::string& spool_folder) {
  spool_ = open_file(spool_folder + "/spool", O_RDWR | O_CREAT | O_EXCL, 0600);
  off_t spooled = 0;
  TarReader reader(file_bytes(file_.get()), TarReader::kTar);
  while (const auto entry = reader.next()) {
    if (members_.size() >= kMostImageEntries) throw bad_image("its archive has too many files");
    const std::string name = member_path(entry->name);
    if (entry->kind == TarEntry::kSymlink) {
      // docker save stores a repeated layer once.
      members_[name] = {.link = normal_path(join_path(parent_path(name), entry->link))};
    } else if (entry->kind == TarEntry::kHardLink) {
      members_[name] = {.link = member_path(entry->link)};
    } else if (const auto offset = reader.plain_offset(); offset && seekable) {
      if (entry->kind == TarEntry::kFile) members_[name] = {file_.get(), *offset, entry->size};
    } else if (entry->kind == TarEntry::kFile) {
      for (auto block = reader.read(); !block.bytes.empty(); block = reader.read()) {
        check(lseek(spool_.get(), spooled + block.offset, SEEK_SET), "spool the image");
        write_all(spool_.get(), block.bytes);
      }
      members_[name] = {spool_.get(), spooled, entry->size};
      if (__builtin_add_overflow(spooled, entry->size, &spooled))
        throw bad_image("it is too large");
      check(ftruncate(spool_.get(), spooled), "spool the image");
    }
  }
}

const Bundle::Place* Bundle::find(const std::string& name) const {
  auto found = members_.find(member_path(name));
  if (found != members_.end() && !found->second.link.empty()) {
    found = members_.find(found->second.link);
  }
  return found != members_.end() && found->second.link.empty() ? &found->second : nullptr;
}

bool Bundle::has(const std::string& name) const {
  return is_folder_ ? path_exists("." + member_path(name), file_.get()) : find(name) != nullptr;
}

Bundle::Member Bundle::open(const std::string& name) const {
  if (!has(name)) throw bad_image(concat("it lacks ", quote(name)));
  if (const Place* place = find(name)) {
    const auto size = static_cast<uint64_t>(place->size);
    return {file_bytes(place->fd, place->offset, size), size};
  }
  const auto file = std::make_shared<Fd>(
      open_file("." + member_path(name), O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, file_.get()));
  struct stat status {};
  if (fstat(file->get(), &status) < 0 || !S_ISREG(status.st_mode)) {
    throw bad_image(concat(quote(name), " is not a regular file"));
  }
  const auto size = static_cast<uint64_t>(status.st_size);
  return {[file, bytes = file_bytes(file->get(), 0, size)] { return bytes(); }, size};
}

std::string Bundle::read(const std::string& name) const {
  const Member member = open(name);
  if (member.size > kLargestInput) throw bad_image(concat(quote(name), " is larger than 16 MiB"));
  std::string content;
  for (auto bytes = member.bytes(); !bytes.empty(); bytes = member.bytes()) content += bytes;
  return content;
}

}  // namespace cordon
