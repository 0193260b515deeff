#pragma once

#include "conformance/conformance.hpp"

namespace cordon::conformance {

// A mechanism is one thing that Cordon needs of a host, with the result of trying it.
struct Mechanism {
  std::string id, enables;
  bool works = false;
  std::string detail;  // how it works here, or why it does not
  std::string fix;
  Strings missing;  // for a backend: as in `enforced.missing`
};

// One of the results has the name of the subject's backend as its id.
std::vector<Mechanism> diagnose(const Subject& subject);

// Tries what the native backend needs of the kernel.
std::vector<Mechanism> try_kernel();

}  // namespace cordon::conformance
