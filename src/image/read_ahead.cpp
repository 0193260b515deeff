#include "image/read_ahead.hpp"

#include <future>

namespace cordon {
namespace {

class AheadReader {
 public:
  explicit AheadReader(ByteSource source) : source_(std::move(source)) { start(); }

  std::string_view next() {
    if (!filling_.valid()) return {};
    filling_.get();
    std::swap(given_, filled_);
    if (!is_at_end_) start();
    return given_;
  }

 private:
  void start() {
    filling_ = std::async(std::launch::async, [this] {
      constexpr size_t kBatch = 4 << 20;
      for (filled_.clear(); !is_at_end_ && filled_.size() < kBatch;) {
        const std::string_view bytes = source_();
        filled_ += bytes;
        is_at_end_ = bytes.empty();
      }
    });
  }

  const ByteSource source_;
  std::string given_, filled_;
  bool is_at_end_ = false;
  std::future<void> filling_;  // last, since its destructor waits for the thread
};

}  // namespace

ByteSource read_ahead(ByteSource source) {
  return [reader = std::make_shared<AheadReader>(std::move(source))] { return reader->next(); };
}

}  // namespace cordon
