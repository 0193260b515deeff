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

// The files of one or more images, by the names that an OCI layout or an archive gives them.
class ImageFiles {
 public:
  virtual ~ImageFiles() = default;

  struct Member {
    ByteSource bytes;
    uint64_t size;
  };
  virtual bool has(const std::string& name) const = 0;
  virtual Member open(const std::string& name) const = 0;
  // Reads a manifest or a configuration, of at most 16 MiB.
  virtual std::string read(const std::string& name) const = 0;
};

// A bundle is what `cordon image import` was given: a folder, or a tar archive of one.
class Bundle : public ImageFiles {
 public:
  using Report = std::function<void(uint64_t spooled)>;
  // "-" is stdin. An archive that cannot be read in place is spooled in `spool_folder`.
  Bundle(const std::string& path, const std::string& spool_folder, UnpackLimit& limit,
         Report report);

  bool has(const std::string& name) const override;
  Member open(const std::string& name) const override;
  std::string read(const std::string& name) const override;

  bool is_folder() const { return is_folder_; }
  // Tells whether it has /bin, /etc or the like. The members of such an archive are not listed.
  bool looks_like_a_root() const { return looks_like_a_root_; }
  // Returns all of the archive as it was given, once.
  ByteSource whole_archive() const;

 private:
  struct Place {
    int fd;
    off_t offset, size;
    std::string link;  // if set, this member is a link to that one
  };
  void index();
  Place spool(TarReader& reader, off_t size);
  const Place* find(const std::string& name) const;

  UnpackLimit& limit_;
  const Report report_;
  Fd file_;
  Fd piped_;  // what has been read of a file that cannot be read again
  Fd spool_;  // the members that were compressed
  off_t piped_size_ = 0, spooled_ = 0;
  bool is_folder_ = false, looks_like_a_root_ = false;
  std::map<std::string, Place> members_;
  mutable std::set<ino_t> opened_;  // so that each file of a folder counts as input only once
};

}  // namespace cordon
