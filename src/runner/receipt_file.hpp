#pragma once

#include <string>

#include "base/file.hpp"
#include "host/facts.hpp"
#include "policy/receipt.hpp"

namespace cordon {

// Refuses a place that cannot be written, or that a symlink of the workspace leads to.
AtomicFile open_result_file(const std::string& path, std::string_view option, const Policy& policy);

// Writes the file that --receipt names. The constructor removes any earlier file of that name.
class ReceiptFile {
 public:
  ReceiptFile(const std::string& path, const Policy& policy);

  // Masks the file if the command could write it. Until write(), it then holds a receipt which
  // says that cordon was killed.
  void keep_from_command(const Receipt& so_far, HostFacts& facts);
  // A failure to write becomes the outcome.
  void write(Receipt& receipt) const;

 private:
  bool is_writable(std::string_view path) const;
  void clear_the_way() const;

  std::string path_;
  AtomicFile file_;
  Strings writable_;         // by the command
  std::vector<Link> links_;  // on the way to its folder, before the command ran
  bool in_reach_ = false;
};

}  // namespace cordon
