#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// Values in a file of Cordon's own, for a later process. One function lists them for both ways.
class Archive {
 public:
  Archive() = default;  // to write
  // This one reads. It refuses text that has been cut short.
  explicit Archive(std::string_view text) : unread_(text), reads_(true) {}

  template <typename... Values>
  void transfer(Values&... values) {
    (transfer_one(values), ...);
  }
  const std::string& text() const { return written_; }

 private:
  [[noreturn]] static void refuse_damaged() {
    throw Refusal("the record of the run's copy is damaged",
                  "take its files by hand from the folder that the file 'unfinished' names");
  }

  void transfer_one(std::string& word) {
    if (!reads_) {
      (written_ += word) += '\0';
      return;
    }
    const size_t end = unread_.find('\0');
    if (end == std::string_view::npos) refuse_damaged();
    word = unread_.substr(0, end);
    unread_.remove_prefix(end + 1);
  }

  void transfer_one(Paths& paths) {
    const size_t count = transfer_number(paths.size());
    for (std::string path : paths) transfer_one(path);
    for (size_t i = 0; reads_ && i < count; ++i) {
      std::string path;
      transfer_one(path);
      paths.insert(paths.end(), std::move(path));
    }
  }

  void transfer_one(TextByPath& pairs) {
    Paths keys;
    for (const auto& pair : pairs) keys.insert(pair.first);
    transfer_one(keys);
    for (const auto& key : keys) transfer_one(pairs[key]);
  }

  void transfer_one(Tree& tree) {
    const size_t count = transfer_number(tree.entries.size());
    if (count > kMostEntries) refuse_damaged();
    tree.entries.resize(count);
    for (Entry& entry : tree.entries) {
      auto& [inode, size, changed_ns, modified_ns, mode] = entry.stamp;
      transfer(entry.path, inode, size, changed_ns, modified_ns, mode);
    }
  }

  template <std::integral Number>
  void transfer_one(Number& number) {
    number = static_cast<Number>(transfer_number(static_cast<uint64_t>(number)));
  }

  uint64_t transfer_number(uint64_t number) {
    std::string digits = concat(number);
    transfer_one(digits);
    const auto read = parse_unsigned(digits);
    if (!read) refuse_damaged();
    return *read;
  }

  std::string written_;
  std::string_view unread_;
  bool reads_ = false;
};

}  // namespace cordon
