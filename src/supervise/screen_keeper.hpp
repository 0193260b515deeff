#pragma once

#include <ctime>
#include <optional>
#include <vector>

#include "base/fd.hpp"

namespace cordon {

// A screen (see Rebind) is an overlay, which goes on showing a file after the host has replaced it.
// This has it forget what it knows whenever the host's folder changes, so that git inside sees the
// index and HEAD of now.
class ScreenKeeper {
 public:
  ScreenKeeper() = default;
  ScreenKeeper(const ScreenKeeper&) = delete;
  ScreenKeeper& operator=(const ScreenKeeper&) = delete;
  ~ScreenKeeper();

  // Takes the host's folder, and the overlay as fspick() gives it.
  void add(Fd folder, Fd overlay);

  // Call refresh() whenever this is readable.
  int descriptor() const { return changes_.get(); }
  void refresh();

 private:
  std::vector<Fd> folders_, overlays_;
  Fd changes_;
  std::optional<timer_t> ticker_;
};

}  // namespace cordon
