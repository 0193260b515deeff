#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

struct archive;

// This wraps libarchive, of which only tar, gzip and zstd are linked in.
namespace cordon {

// Returns the next bytes, which stay valid until the next call. They are empty at the end. Copies
// of a source share its place.
using ByteSource = std::function<std::string_view()>;

// Makes the refusal for an image that is damaged, or is not what it says.
Refusal bad_image(std::string_view problem);

// Reads `size` bytes from `offset` on, or with no offset, from where `fd` is to its end.
ByteSource file_bytes(int fd, std::optional<off_t> offset = {}, uint64_t size = UINT64_MAX);

struct TarEntry {
  enum Kind { kFile, kFolder, kSymlink, kHardLink, kSpecial } kind;
  std::string name, link;
  mode_t mode;
  timespec modified;
  off_t size;
};

class TarReader {
 public:
  enum Format {
    kTar,            // compressed or not
    kPlainTar,       // not compressed
    kDecompressOnly  // any stream, as one entry
  };
  // `seekable`, if given, is the file that `source` reads. What is not asked for is then skipped.
  TarReader(ByteSource source, Format format, int seekable = -1);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;

  std::optional<TarEntry> next();

  struct Block {
    std::string_view bytes;  // empty at the end of the entry
    off_t offset;            // past a hole, in a sparse file
  };
  Block read();
  // Returns the offset of the entry's content in the source, unless it is compressed or sparse.
  std::optional<off_t> plain_offset() const;

 private:
  bool succeeded(int result) const;

  ByteSource source_;
  int seekable_;
  std::exception_ptr source_error_;
  bool is_sparse_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// Decompresses gzip or zstd, and passes on anything else as it is.
ByteSource decompressed(ByteSource source);

// Writes a PAX archive. The same entries give the same bytes.
class TarWriter {
 public:
  explicit TarWriter(int fd);

  struct Extent {
    off_t offset, size;
  };
  // `data` lists the parts of a sparse file that are no holes.
  void add(const TarEntry& entry, uid_t owner = 0, gid_t group = 0,
           const std::vector<Extent>& data = {});
  void write(std::string_view bytes);
  void write_all_of(const ByteSource& source);
  void skip_hole(off_t size);
  void finish();

 private:
  void expect(long result) const;

  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace cordon
