#pragma once

#include <cstdint>

#include "bwrap/request.hpp"

namespace cordon::bwrap {

// Unless an option says otherwise, root's command has root's capabilities, and any other has none.
uint64_t default_capabilities();

// The identities and capabilities of a sandbox. Make it before any namespace is entered.
class Privileges {
 public:
  explicit Privileges(const Request& request);

  // `proc` is the host's /proc.
  void before_setup(int proc) const;
  void after_setup(int proc) const;

  // Leaves the command's capabilities, so that they last through execve.
  void keep_only_the_commands() const;

 private:
  Identity during_setup() const;
  void switch_ids() const;

  const Request& request_;
  const Identity caller_, wanted_;
  const uint64_t capabilities_;
};

}  // namespace cordon::bwrap
