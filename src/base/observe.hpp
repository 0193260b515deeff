#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/fd.hpp"
#include "base/text.hpp"

// What was seen of the host's files, so that a decision made earlier can be known to hold still.
namespace cordon {

enum class Aspect {
  kEntry,    // which file, folder or symlink has the name, if any does
  kContent,  // what reading or listing it gives
};

// Call it before looking at a path. It does nothing unless an Observations is recording.
void observe(const std::string& path, Aspect aspect);

// Use it for a fact that no list of paths decides. While an Observations is recording, it keeps
// `ask` and calls it at each check, so `ask` must own its captures. Its look-ups are not recorded.
using Question = std::function<Strings()>;
Strings observed(const Question& ask);

class Observations {
 public:
  Observations();
  Observations(const Observations&) = delete;
  Observations& operator=(const Observations&) = delete;
  ~Observations() { record(false); }

  // Turns recording on or off for the whole process.
  void record(bool on);
  // Returns false if a path, an answer or the mount table may have changed. Discard it after that.
  bool still_hold() const;

 private:
  friend void observe(const std::string& path, Aspect aspect);
  friend Strings observed(const Question& ask);

  struct Stamp {
    int error = 0;
    uint64_t device = 0, inode = 0;
    uint32_t mode = 0, uid = 0, gid = 0;
    int64_t time = 0;
    bool operator==(const Stamp&) const = default;
  };
  class Look;
  struct Seen {
    std::optional<Stamp> entry, content;
    // Its names that are absent or symlinks. While a folder is unchanged, so are they.
    std::map<std::string, Stamp> names;
    std::optional<Stamp> vouches_while;
  };

  void add(const std::string& path, Aspect aspect);
  static bool holds(const std::string& path, const Seen& seen);

  Fd mount_table_;
  std::map<std::string, Seen> paths_;
  std::vector<std::pair<Question, Strings>> answers_;
  bool too_recent_ = false;
};

}  // namespace cordon
