#include "image/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <unistd.h>

#include <vector>

#include "base/text.hpp"

namespace cordon {
namespace {

TarEntry::Kind kind_of(archive_entry* entry) {
  if (archive_entry_hardlink(entry)) return TarEntry::kHardLink;
  switch (archive_entry_filetype(entry)) {
    case AE_IFREG:
      return TarEntry::kFile;
    case AE_IFDIR:
      return TarEntry::kFolder;
    case AE_IFLNK:
      return TarEntry::kSymlink;
    default:
      return TarEntry::kSpecial;
  }
}

std::string text_of(const char* text) { return text ? text : ""; }

}  // namespace

Refusal bad_image(std::string_view problem) {
  return {concat("cannot import the image: ", problem),
          "give a whole docker save archive, OCI layout or skopeo dir: folder, in tar, gzip or "
          "zstd"};
}

ByteSource file_bytes(int fd, std::optional<off_t> offset, uint64_t size) {
  constexpr uint64_t kBlock = 256 << 10;
  struct Reading {
    std::optional<off_t> offset;
    uint64_t left;
    std::vector<char> buffer;
  };
  return [fd, reading = std::make_shared<Reading>(
                  Reading{offset, size, std::vector<char>(std::min(size, kBlock))})] {
    auto& [at, left, buffer] = *reading;
    const size_t wanted = std::min<uint64_t>(left, buffer.size());
    // This does not retry, since only a signal that asks to end has a handler.
    const ssize_t got =
        check(at ? pread(fd, buffer.data(), wanted, *at) : ::read(fd, buffer.data(), wanted),
              "read the image");
    left -= got;
    if (at) *at += got;
    return std::string_view(buffer.data(), got);
  };
}

TarReader::TarReader(ByteSource source, Format format, int seekable)
    : source_(std::move(source)),
      seekable_(seekable),
      archive_(archive_read_new(), archive_read_free) {
  archive* const reader = archive_.get();
  if (!reader) throw SystemError("read an archive", ENOMEM);
  if (format != kPlainTar) {
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_zstd(reader);
  }
  archive_read_support_format_empty(reader);
  (format == kDecompressOnly ? archive_read_support_format_raw
                             : archive_read_support_format_tar)(reader);
  const auto supply = [](archive*, void* self, const void** bytes) -> la_ssize_t {
    auto& that = *static_cast<TarReader*>(self);
    try {
      const std::string_view more = that.source_();
      *bytes = more.data();
      return static_cast<la_ssize_t>(more.size());
    } catch (const std::exception&) {
      that.source_error_ = std::current_exception();  // it cannot pass through C
      return ARCHIVE_FATAL;
    }
  };
  const auto skip = [](archive*, void* self, la_int64_t bytes) -> la_int64_t {
    return lseek(static_cast<TarReader*>(self)->seekable_, bytes, SEEK_CUR) < 0 ? 0 : bytes;
  };
  succeeded(
      archive_read_open2(reader, this, nullptr, supply, seekable < 0 ? nullptr : +skip, nullptr));
  // The output of the outer decompressor could not be counted. libarchive counts the source as one
  // filter.
  if (archive_filter_count(reader) > 2) throw bad_image("an archive is compressed twice over");
}

// Returns false at the end of the archive or entry.
bool TarReader::succeeded(int result) const {
  if (source_error_) std::rethrow_exception(source_error_);
  if (result == ARCHIVE_OK) return true;
  if (result == ARCHIVE_EOF) return false;
  const std::string problem = text_of(archive_error_string(archive_.get()));
  // Most warnings are of a name outside the C locale, whose bytes are kept. But past a damaged PAX
  // header, libarchive would carry on with a name that is cut short.
  if (result == ARCHIVE_WARN && problem.find("pax ext") == std::string::npos) return true;
  throw bad_image(problem.empty() ? "an archive is cut short" : problem);
}

std::optional<TarEntry> TarReader::next() {
  archive_entry* entry = nullptr;
  if (!succeeded(archive_read_next_header(archive_.get(), &entry))) return std::nullopt;
  is_sparse_ = archive_entry_sparse_count(entry) > 0;
  const TarEntry::Kind kind = kind_of(entry);
  return TarEntry{
      kind,
      text_of(archive_entry_pathname(entry)),
      text_of(kind == TarEntry::kHardLink ? archive_entry_hardlink(entry)
                                          : archive_entry_symlink(entry)),
      archive_entry_perm(entry),
      {archive_entry_mtime(entry), std::clamp(archive_entry_mtime_nsec(entry), 0L, 999'999'999L)},
      archive_entry_size(entry)};
}

TarReader::Block TarReader::read() {
  const void* bytes = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  while (size == 0) {
    if (!succeeded(archive_read_data_block(archive_.get(), &bytes, &size, &offset))) return {};
  }
  return {{static_cast<const char*>(bytes), size}, offset};
}

std::optional<off_t> TarReader::plain_offset() const {
  if (is_sparse_ || archive_filter_count(archive_.get()) != 1) return std::nullopt;
  return archive_filter_bytes(archive_.get(), 0);
}

ByteSource decompressed(ByteSource source) {
  const auto reader = std::make_shared<TarReader>(std::move(source), TarReader::kDecompressOnly);
  return [reader, has_more = reader->next().has_value()]() mutable {
    const std::string_view bytes = has_more ? reader->read().bytes : std::string_view();
    has_more = !bytes.empty();
    return bytes;
  };
}

// An archive that is given up is not ended, so that no reader takes it for a whole one.
TarWriter::TarWriter(int fd)
    : archive_(archive_write_new(), [](archive* writer) {
        archive_write_fail(writer);
        return archive_write_free(writer);
      }) {
  if (!archive_) throw SystemError("write an archive", ENOMEM);
  expect(archive_write_set_format_pax(archive_.get()));
  expect(archive_write_set_format_option(archive_.get(), "pax", "hdrcharset", "BINARY"));
  expect(archive_write_set_bytes_per_block(archive_.get(), 0));
  expect(archive_write_open_fd(archive_.get(), fd));
}

void TarWriter::expect(long result) const {
  if (result >= 0) return;
  const int code = archive_errno(archive_.get());
  throw SystemError("write the archive", code > 0 ? code : EINVAL);
}

void TarWriter::add(const TarEntry& entry, uid_t owner, gid_t group,
                    const std::vector<Extent>& data) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> held(archive_entry_new(),
                                                                      archive_entry_free);
  archive_entry* const header = held.get();
  if (!header) throw SystemError("write the archive", ENOMEM);
  archive_entry_copy_pathname(header, entry.name.c_str());
  archive_entry_set_filetype(header, entry.kind == TarEntry::kFolder    ? AE_IFDIR
                                     : entry.kind == TarEntry::kSymlink ? AE_IFLNK
                                                                        : AE_IFREG);
  if (entry.kind == TarEntry::kSymlink) archive_entry_copy_symlink(header, entry.link.c_str());
  if (entry.kind == TarEntry::kHardLink) archive_entry_copy_hardlink(header, entry.link.c_str());
  archive_entry_set_perm(header, entry.mode);
  archive_entry_set_uid(header, owner);
  archive_entry_set_gid(header, group);
  archive_entry_set_mtime(header, entry.modified.tv_sec, entry.modified.tv_nsec);
  archive_entry_set_size(header, entry.kind == TarEntry::kFile ? entry.size : 0);
  for (const auto& [offset, size] : data) archive_entry_sparse_add_entry(header, offset, size);
  expect(archive_write_header(archive_.get(), header));
}

void TarWriter::write(std::string_view bytes) {
  expect(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
}

void TarWriter::write_all_of(const ByteSource& source) {
  for (auto bytes = source(); !bytes.empty(); bytes = source()) write(bytes);
}

// libarchive has to be given the zeros, though it does not read them.
void TarWriter::skip_hole(off_t size) {
  constexpr off_t kZeros = 256 << 20;
  if (size <= 0) return;
  static void* const zeros = mmap(nullptr, kZeros, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (zeros == MAP_FAILED) throw SystemError("write the archive", ENOMEM);
  for (; size > 0; size -= kZeros) {
    write({static_cast<const char*>(zeros), static_cast<size_t>(std::min(size, kZeros))});
  }
}

void TarWriter::finish() { expect(archive_write_close(archive_.get())); }

}  // namespace cordon
