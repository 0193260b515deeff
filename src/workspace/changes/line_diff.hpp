#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace cordon {

using PatchSink = std::function<void(std::string_view bytes)>;

// A file that is read a piece at a time. With no descriptor it is empty.
class FileWindow {
 public:
  FileWindow() = default;
  FileWindow(Fd file, uint64_t size) : file_(std::move(file)), size_(size) {}

  uint64_t size() const { return size_; }
  // Returns some bytes from `offset`, and none only at the end. They last until the next call.
  std::string_view at(uint64_t offset);
  void for_each_piece(const PatchSink& take) {
    for (uint64_t offset = 0; offset < size_; offset = start_ + held_.size()) take(at(offset));
  }

 private:
  Fd file_;
  uint64_t size_ = 0, start_ = 0;
  std::string held_;
};

// Writes the hunks of a unified diff, in linear time and fixed memory. After a difference it goes
// on from the nearest place where both files agree, so it need not be the shortest.
void write_hunks(FileWindow& before, FileWindow& after, const PatchSink& sink);

}  // namespace cordon
