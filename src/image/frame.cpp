#include "image/frame.hpp"

#include <cstdio>

#include "base/digest.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

constexpr size_t kFrameBuffer = 256 << 10;
constexpr int kNewFile = O_WRONLY | O_CREAT | O_EXCL;

// "contents" has "OFFSET SIZE PATH" and a NUL for each file, in the tar's order.
class TarRebuilder {
 public:
  TarRebuilder(const std::string& folder, std::string digest)
      : digest_(std::move(digest)),
        folder_(open_file(folder, O_PATH | O_DIRECTORY)),
        frame_(open_file("frame", O_RDONLY, 0, folder_.get())),
        contents_(read_all(open_file("contents", O_RDONLY, 0, folder_.get()).get(), SIZE_MAX - 1)),
        left_(contents_) {}

  std::string_view next() {
    std::string_view bytes;
    while ((!part_ || (bytes = part_()).empty()) && !is_last_) start_next_part();
    offset_ += bytes.size();
    hash_.add(bytes);
    if (bytes.empty() && Hasher(hash_).finish_hex() != digest_) throw damaged();
    return bytes;
  }

 private:
  Refusal damaged() const {
    return {concat("the store's layer sha256:", digest_, " has been changed"),
            "remove the images that have it, and fetch or make them again"};
  }

  uint64_t take_number(std::string_view& record) const {
    const size_t space = record.find(' ');
    const auto number = parse_unsigned(record.substr(0, space));
    if (!number || space == kNotFound) throw damaged();
    record.remove_prefix(space + 1);
    return *number;
  }

  void start_next_part() {
    is_last_ = left_.empty();
    if (is_last_) {
      part_ = file_bytes(frame_.get());
      return;
    }
    const size_t end = left_.find('\0');
    std::string_view record = left_.substr(0, end);
    const uint64_t offset = take_number(record), size = take_number(record);
    if (end == kNotFound || offset < offset_ || (offset > offset_ && is_in_frame_)) throw damaged();
    is_in_frame_ = offset > offset_;
    if (is_in_frame_) {
      part_ = file_bytes(frame_.get(), {}, offset - offset_);
      return;
    }
    const Fd parent = open_exact(folder_.get(), std::string(parent_path(record)));
    file_ = open_file(std::string(base_name(record)), O_RDONLY | O_NOFOLLOW, 0, parent.get());
    part_ = file_bytes(file_.get(), 0, size);
    left_.remove_prefix(end + 1);
  }

  const std::string digest_;
  const Fd folder_, frame_;
  const std::string contents_;
  std::string_view left_;
  Fd file_;
  ByteSource part_;
  uint64_t offset_ = 0;
  bool is_in_frame_ = false, is_last_ = false;
  Hasher hash_;
};

}  // namespace

FrameWriter::FrameWriter(std::string folder)
    : folder_(std::move(folder)), frame_(open_file(folder_ + "/frame", kNewFile, 0600)) {}

ByteSource FrameWriter::record(ByteSource tar) {
  return [this, tar = std::move(tar)] {
    take_block();
    return block_ = tar();
  };
}

// A block is taken only once the reader is done with it, when its files are known.
void FrameWriter::take_block() {
  while (!block_.empty()) {
    const bool is_content = !ahead_.empty() && ahead_[0].offset <= offset_;
    const uint64_t end =
        ahead_.empty() ? UINT64_MAX : ahead_[0].offset + (is_content ? ahead_[0].size : 0);
    const size_t size = std::min<uint64_t>(block_.size(), end - offset_);
    if (!is_content) buffer_ += block_.substr(0, size);
    block_.remove_prefix(size);
    offset_ += size;
    if (is_content && offset_ == end) ahead_.pop_front();
  }
  if (buffer_.size() >= kFrameBuffer) write_all(frame_.get(), std::exchange(buffer_, {}));
}

void FrameWriter::leave_out(uint64_t offset, uint64_t size, const std::string& real) {
  if (offset < (ahead_.empty() ? offset_ : ahead_.back().offset + ahead_.back().size)) return;
  ahead_.push_back({offset, size});
  contents_["./rootfs" + real] = {offset, size};
}

void FrameWriter::set_aside(const std::string& real) {
  const std::string from = "./rootfs" + real, to = concat("./replaced/", ++replaced_);
  make_folders(folder_ + "/replaced");
  const Fd folder = open_file(folder_, O_PATH);
  check(renameat(folder.get(), from.c_str(), folder.get(), to.c_str()), "replace", real);
  const auto move = [&](auto place) {
    auto entry = contents_.extract(place);
    entry.key().replace(0, from.size(), to);
    contents_.insert(std::move(entry));
  };
  if (const auto file = contents_.find(from); file != contents_.end()) move(file);
  const std::string beneath = from + "/";
  for (auto file = contents_.lower_bound(beneath);
       file != contents_.end() && file->first.starts_with(beneath);) {
    move(file++);
  }
}

uint64_t FrameWriter::finish() {
  take_block();
  write_all(frame_.get(), buffer_);
  std::map<uint64_t, std::string> records;
  for (const auto& [path, range] : contents_) {
    records[range.offset] = concat(range.offset, " ", range.size, " ", path);
  }
  std::string text;
  for (const auto& record : records) text.append(record.second).push_back('\0');
  write_all(open_file(folder_ + "/contents", kNewFile, 0600).get(), text);
  return offset_;
}

ByteSource layer_tar(const std::string& folder, const std::string& digest) {
  return [tar = std::make_shared<TarRebuilder>(folder, digest)] { return tar->next(); };
}

}  // namespace cordon
