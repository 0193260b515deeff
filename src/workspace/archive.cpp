#include "workspace/archive.hpp"

#include "base/error.hpp"

namespace cordon {
namespace {

[[noreturn]] void refuse_damaged() {
  throw Refusal("the record of the run's copy is damaged",
                "take its files by hand from the folder that the file 'unfinished' names");
}

}  // namespace

void Archive::transfer_one(std::string& word) {
  if (!reads_) {
    (written_ += word) += '\0';
    return;
  }
  const size_t end = unread_.find('\0');
  if (end == std::string_view::npos) refuse_damaged();
  word = unread_.substr(0, end);
  unread_.remove_prefix(end + 1);
}

uint64_t Archive::transfer_number(uint64_t number) {
  std::string digits = concat(number);
  transfer_one(digits);
  const auto read = parse_unsigned(digits);
  if (!read) refuse_damaged();
  return *read;
}

void Archive::transfer_one(Paths& paths) {
  const size_t count = transfer_number(paths.size());
  for (std::string path : paths) transfer_one(path);
  for (size_t i = 0; reads_ && i < count; ++i) {
    std::string path;
    transfer_one(path);
    paths.insert(paths.end(), std::move(path));
  }
}

void Archive::transfer_one(std::map<std::string, std::string, PathOrder>& pairs) {
  Paths keys;
  for (const auto& pair : pairs) keys.insert(pair.first);
  transfer_one(keys);
  for (const auto& key : keys) transfer_one(pairs[key]);
}

void Archive::transfer_one(Tree& tree) {
  const size_t count = transfer_number(tree.entries.size());
  if (count > kMostEntries) refuse_damaged();
  tree.entries.resize(count);
  for (Entry& entry : tree.entries) {
    auto& [inode, size, changed_ns, modified_ns, mode] = entry.stamp;
    transfer(entry.path, inode, size, changed_ns, modified_ns, mode);
  }
}

}  // namespace cordon
