#pragma once

#include <deque>
#include <map>

#include "base/fd.hpp"
#include "image/tar.hpp"

// A layer's digest is that of its tar, which has owners, an order and more that the unpacked files
// lack. The frame is all of that tar but the files' contents, so the same bytes can be made again.
namespace cordon {

// Writes "frame" and "contents" in a layer's folder, while its tar is unpacked to "rootfs" there.
class FrameWriter {
 public:
  explicit FrameWriter(std::string folder);

  // Returns the same bytes as `tar`. This object has to outlive the result.
  ByteSource record(ByteSource tar);
  // The bytes at this place of the tar are those of the file `real` in the layer.
  void leave_out(uint64_t offset, uint64_t size, const std::string& real);
  // Moves out an entry, with all beneath it, that a later one of the same tar replaces.
  void set_aside(const std::string& real);
  // Call it once the tar has been read to its end. Returns the tar's size.
  uint64_t finish();

 private:
  struct Range {
    uint64_t offset, size;
  };
  void take_block();

  const std::string folder_;
  const Fd frame_;
  std::string buffer_;
  std::string_view block_;  // what the source gave last
  uint64_t offset_ = 0;     // of that block
  std::deque<Range> ahead_;
  std::map<std::string, Range> contents_;  // by the path in the layer's folder
  size_t replaced_ = 0;
};

// Returns the tar of the layer in `folder`. It throws at the end unless that has this digest.
ByteSource layer_tar(const std::string& folder, const std::string& digest);

}  // namespace cordon
