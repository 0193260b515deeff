#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conformance/verdict.hpp"
#include "policy/receipt.hpp"

namespace cordon::conformance {

class Fixture;

struct Sighting {
  Seen seen;
  std::string detail;
  std::optional<Receipt> receipt;  // of a run that this process made
};

// One act of the probe under one policy.
struct Case {
  std::string id;
  // For an act that has to be refused: the id of a like one that has to be admitted. Without it,
  // this act has to be admitted.
  std::string sibling;
  Strings act;
  Strings options;  // as for `cordon run`
  // The names in `enforced.missing`, separated by spaces, by which a backend declares that the
  // opposite happens.
  std::string unless;
  // The outcome that counts as a refusal: a `resource`, or "timed_out".
  std::string stopped_as;
  // The host may itself refuse the act, or be unable to enforce the options.
  bool depends_on_host = false;
  // A refusal counts only if the act succeeds with no sandbox. Some acts cannot be tried there.
  bool has_control = true;
  int input = -1;      // a descriptor for stdin
  int inherited = -1;  // a descriptor that the caller has open
  bool keeps_inherited = false;
  // Asks the host whether an act that the probe reports as done has had its effect.
  std::function<bool(const Sighting&)> confirm;
  // Instead of Fixture::in_sandbox.
  std::function<Sighting(const Case&)> observe;
  bool needs_linux = false;
  std::shared_ptr<void> props;  // what the act is aimed at; it lasts as long as the cases
};

using Cases = std::vector<Case>;

// Adds cases about things that only Linux has.
void add_for_linux(Cases& cases, Cases more);

// One for each cases_*.cpp; conformance.cpp lists them.
Cases file_cases(Fixture& fixture);
Cases guard_cases(Fixture& fixture);
Cases commit_cases(Fixture& fixture);
Cases credential_cases(Fixture& fixture);
Cases copy_cases(Fixture& fixture);
Cases environment_cases(Fixture& fixture);
Cases socket_cases(Fixture& fixture);
Cases process_cases(Fixture& fixture);
Cases kernel_cases(Fixture& fixture);
Cases leak_cases(Fixture& fixture);
Cases limit_cases(Fixture& fixture);
Cases rustc_wrapper_cases(Fixture& fixture);
Cases settings_cases(Fixture& fixture);

}  // namespace cordon::conformance
