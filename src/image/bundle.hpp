#pragma once

#include <map>
#include <set>
#include <string>

#include "base/fd.hpp"
#include "image/allowance.hpp"
#include "image/tar.hpp"

namespace cordon {

// The files that `cordon image import` was given: a folder, or a tar archive of one.
class Bundle {
 public:
  using Report = std::function<void(uint64_t spooled)>;
  // "-" is stdin. An archive that cannot be read in place is spooled in `spool_folder`.
  Bundle(const std::string& path, const std::string& spool_folder, Allowance& allowance,
         const Report& report);

  struct Member {
    ByteSource bytes;
    uint64_t size;
  };
  bool has(const std::string& name) const;
  Member open(const std::string& name) const;
  // A file of at most 16 MiB.
  std::string read(const std::string& name) const;

 private:
  struct Place {
    int fd;
    off_t offset, size;
    std::string link;  // if set, the member that this one stands for
  };
  void index(bool seekable, const Report& report);
  Place spool(TarReader& reader, off_t size, const Report& report);
  const Place* find(const std::string& name) const;

  Allowance& allowance_;
  Fd file_, spool_;
  off_t spooled_ = 0;
  bool is_folder_ = false;
  std::map<std::string, Place> members_;
  mutable std::set<ino_t> opened_;  // of a folder's files, each of which earns only once
};

}  // namespace cordon
