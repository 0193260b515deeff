#include "image/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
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
  return [fd, offset, size, buffer = std::vector<char>(std::min(size, kBlock))]() mutable {
    const size_t wanted = std::min<uint64_t>(size, buffer.size());
    // This does not retry, since only a signal that asks to end has a handler.
    const ssize_t got = check(
        offset ? pread(fd, buffer.data(), wanted, *offset) : ::read(fd, buffer.data(), wanted),
        "read the image");
    size -= got;
    if (offset) *offset += got;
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

}  // namespace cordon
