#pragma once

#include <map>
#include <set>
#include <string>

#include "base/fd.hpp"
#include "image/tar.hpp"

namespace cordon {

// Stops a decompression bomb. One import may decompress 1 GiB plus 1,000 times the size of its
// input. That is about the most that gzip can pack, so no real image reaches the limit.
class UnpackLimit {
 public:
  void count_input(uint64_t bytes) { left_ += static_cast<double>(bytes) * 1000; }
  void count_output(uint64_t bytes) {
    left_ -= static_cast<double>(bytes);
    if (left_ >= 0) return;
    throw Refusal("the image unpacks to more than 1,000 times its own size, and more than 1 GiB",
                  "if that is meant, import it uncompressed");
  }

 private:
  double left_ = 1 << 30;
};

// A bundle is what `cordon image import` was given: a folder, or a tar archive of one.
class Bundle {
 public:
  using Report = std::function<void(uint64_t spooled)>;
  // "-" is stdin. An archive that cannot be read in place is spooled in `spool_folder`.
  Bundle(const std::string& path, const std::string& spool_folder, UnpackLimit& limit,
         const Report& report);

  struct Member {
    ByteSource bytes;
    uint64_t size;
  };
  bool has(const std::string& name) const;
  Member open(const std::string& name) const;
  // Reads a file of at most 16 MiB.
  std::string read(const std::string& name) const;

 private:
  struct Place {
    int fd;
    off_t offset, size;
    std::string link;  // if set, this member is a link to that one
  };
  void index(bool seekable, const Report& report);
  Place spool(TarReader& reader, off_t size, const Report& report);
  const Place* find(const std::string& name) const;

  UnpackLimit& limit_;
  Fd file_, spool_;
  off_t spooled_ = 0;
  bool is_folder_ = false;
  std::map<std::string, Place> members_;
  mutable std::set<ino_t> opened_;  // so that each file of a folder counts as input only once
};

}  // namespace cordon
