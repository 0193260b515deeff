#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "base/fd.hpp"

// What was seen of the host's files, so that a decision made earlier can be known to hold still.
namespace cordon {

enum class Aspect {
  kEntry,    // which file, folder or symlink has the name, if any does
  kContent,  // what reading or listing it gives
};

// Call it before looking at a path. It does nothing unless an Observations is recording.
void observe(const std::string& path, Aspect aspect);

class Observations {
 public:
  // Records, for the whole process, until stop().
  Observations();
  Observations(const Observations&) = delete;
  Observations& operator=(const Observations&) = delete;
  ~Observations() { stop(); }

  void stop();
  // False if a path or the mount table has changed, or may have.
  bool still_hold() const;

 private:
  friend void observe(const std::string& path, Aspect aspect);
  using Stamp = std::array<int64_t, 7>;
  static Stamp stamp_of(const std::string& path, Aspect aspect);

  Fd mount_table_;
  std::map<std::pair<std::string, Aspect>, Stamp> stamps_;
  bool too_recent_ = false;
};

}  // namespace cordon
