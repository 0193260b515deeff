#include "image/bundle.hpp"

#include <sys/stat.h>

#include <array>

#include "base/file.hpp"
#include "base/path.hpp"
#include "image/tree.hpp"

namespace cordon {
namespace {

constexpr size_t kMostMembers = 100'000;
constexpr size_t kLongestMemberName = 1024;
constexpr std::array<std::string_view, 6> kSystemFolders{"/bin",  "/etc", "/lib",
                                                         "/sbin", "/usr", "/var"};

std::string member_path(std::string_view name) { return normal_path(concat("/", name)); }

}  // namespace

Bundle::Bundle(const std::string& path, const std::string& spool_folder, UnpackLimit& limit,
               Report report)
    : limit_(limit),
      report_(std::move(report)),
      file_(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) < 0) {
    throw Refusal(concat("cannot read ", quote(path), ": ", error_text(errno)),
                  "name an image's archive or folder");
  }
  if (isatty(file_.get())) {
    throw Refusal("the image would be read from a terminal",
                  "pipe one in, as in: docker save IMAGE | cordon image import -");
  }
  is_folder_ = S_ISDIR(status.st_mode);
  if (is_folder_) {
    looks_like_a_root_ = std::ranges::any_of(
        kSystemFolders, [&](auto name) { return Bundle::has(std::string(name)); });
    return;
  }
  constexpr int kNew = O_RDWR | O_CREAT | O_EXCL;
  spool_ = open_file(spool_folder + "/spool", kNew, 0600);
  if (S_ISREG(status.st_mode) && lseek(file_.get(), 0, SEEK_CUR) == 0) {
    limit_.count_input(status.st_size);
  } else {
    piped_ = open_file(spool_folder + "/piped", kNew, 0600);
  }
  index();
}

ByteSource Bundle::whole_archive() const {
  if (!piped_) return file_bytes(file_.get(), 0);
  return [this, first = file_bytes(piped_.get(), 0, piped_size_), rest = file_bytes(file_.get())] {
    if (const std::string_view bytes = first(); !bytes.empty()) return bytes;
    const std::string_view bytes = rest();
    limit_.count_input(bytes.size());
    return bytes;
  };
}

void Bundle::index() {
  const ByteSource file = file_bytes(file_.get());
  const auto given = [&] {
    const std::string_view bytes = file();
    if (!piped_) return bytes;
    limit_.count_input(bytes.size());
    write_all(piped_.get(), bytes);
    report_(piped_size_ += static_cast<off_t>(bytes.size()));
    return bytes;
  };
  TarReader reader(given, TarReader::kTar, piped_ ? -1 : file_.get());
  for (size_t count = 1; const auto entry = reader.next(); ++count) {
    const std::string name = member_path(entry->name);
    looks_like_a_root_ = contains(kSystemFolders, top_of(name));
    if (looks_like_a_root_) return;
    if (count > kMostMembers) throw bad_image("its archive has more than 100,000 files");
    if (std::max(entry->name.size(), entry->link.size()) > kLongestMemberName) {
      throw bad_image(concat("its archive has the overlong name ", quote(entry->name)));
    }
    const auto offset = reader.plain_offset();
    const Place content = offset ? Place{(piped_ ? piped_ : file_).get(), *offset, entry->size}
                                 : spool(reader, entry->size);
    if (entry->kind == TarEntry::kSymlink) {
      // docker save stores a repeated layer once.
      members_[name] = {.link = normal_path(join_path(parent_path(name), entry->link))};
    } else if (entry->kind == TarEntry::kHardLink) {
      members_[name] = {.link = member_path(entry->link)};
    } else if (entry->kind == TarEntry::kFile) {
      members_[name] = content;
    }
  }
  if (members_.empty()) {
    throw Refusal("cannot import the image: there is no file in what was given",
                  "see whether the command that wrote it has failed");
  }
  // Whatever writes to a pipe would fail if its last padding were left unread.
  if (piped_) {
    for (auto rest = file(); !rest.empty(); rest = file()) limit_.count_output(rest.size());
  }
}

Bundle::Place Bundle::spool(TarReader& reader, off_t size) {
  const off_t start = spooled_;
  if (size < 0 || __builtin_add_overflow(start, size, &spooled_))
    throw bad_image("it is too large");
  for (auto block = reader.read(); !block.bytes.empty(); block = reader.read()) {
    if (block.offset < 0 || block.offset > size) throw bad_image("a sparse file is damaged");
    limit_.count_output(block.bytes.size());
    check(lseek(spool_.get(), start + block.offset, SEEK_SET), "spool the image");
    write_all(spool_.get(), block.bytes);
    if (!piped_) report_(start + block.offset);
  }
  check(ftruncate(spool_.get(), spooled_), "spool the image");
  return {spool_.get(), start, size};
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
  if (opened_.insert(status.st_ino).second) limit_.count_input(size);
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
