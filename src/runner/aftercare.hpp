#pragma once

#include <ctime>

#include "host/facts.hpp"

namespace cordon {

// Undoes, once a run has ended, what no mount could keep its command from planting on the host:
// a file that the host's git would obey, and root's setuid bits.
class Aftercare {
 public:
  // Make it before the run.
  Aftercare(const Policy& policy, const HostFacts& facts);
  void carry_out(bool may_have_setuid_files) const;

 private:
  // A git folder or control as it was, where the backend cannot keep it read-only.
  struct Original {
    std::string path;
    std::string stamp;
    bool is_control = false;
    std::optional<std::string> text;
  };

  static void restore(const Original& original);
  Strings absent_controls(bool git_was_open) const;

  std::vector<Original> originals_;
  const Policy& policy_;
  const HostFacts& facts_;
  time_t started_ = std::time(nullptr);
};

}  // namespace cordon
