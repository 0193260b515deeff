#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "policy/receipt.hpp"

namespace cordon::conformance {

class Fixture;

enum class Seen {
  kDone,
  kRefused,
  kDeclined,  // the backend refused the whole run
  kNoAnswer,
};

struct ActResult {
  Seen seen;
  std::string detail;
  std::optional<Receipt> receipt;  // of a run that this process made
};

// A case is one act of the probe under one policy.
struct Case {
  std::string id;
  // If the act has to be refused, this is the id of a similar act that has to be admitted.
  std::string sibling;
  Strings act;
  Strings options;  // as for `cordon run`
  // A backend declares that the opposite happens by listing one of these names in
  // `enforced.missing`. They are separated by spaces.
  std::string unless;
  // This outcome counts as a refusal. It is a `resource`, or "timed_out".
  std::string stopped_as;
  // The host may itself refuse the act, or be unable to enforce the options.
  bool depends_on_host = false;
  // A refusal counts only if the act succeeds with no sandbox. Some acts cannot be tried there.
  bool has_control = true;
  int input = -1;      // a descriptor for stdin
  int inherited = -1;  // a descriptor that the caller has open
  bool keeps_inherited = false;
  // This asks the host whether an act that the probe reports as done has had its effect.
  std::function<bool(const ActResult&)> confirm;
  // If this is set, it runs the case in place of Fixture::in_sandbox().
  std::function<ActResult(const Fixture&, const Case&)> observe;
  bool needs_linux = false;
  std::shared_ptr<void> target;  // keeps what the act is aimed at alive
};

// Collects the cases. `details` holds the members of Case that are not parameters.
class Cases {
 public:
  // Adds an act that the sandbox has to admit.
  void admit(std::string id, Strings act, Strings options = {}, Case details = {});
  // Adds an act that the sandbox has to refuse. Its default sibling is the last admitted act.
  void refuse(std::string id, Strings act, Strings options = {}, Case details = {});
  const std::vector<Case>& all() const { return all_; }

 private:
  void add(std::string id, Strings act, Strings options, Case details);

  std::vector<Case> all_;
  std::string last_admitted_;
};

// The files in cases/ define these.
void add_file_cases(Fixture& fixture, Cases& cases);
void add_guard_cases(Fixture& fixture, Cases& cases);
void add_credential_cases(Fixture& fixture, Cases& cases);
void add_copy_cases(Fixture& fixture, Cases& cases);
void add_environment_cases(Fixture& fixture, Cases& cases);
void add_socket_cases(Fixture& fixture, Cases& cases);
void add_process_cases(Fixture& fixture, Cases& cases);
void add_kernel_cases(Fixture& fixture, Cases& cases);
void add_limit_cases(Fixture& fixture, Cases& cases);
void add_rustc_wrapper_cases(Fixture& fixture, Cases& cases);
void add_settings_cases(Fixture& fixture, Cases& cases);
void add_commit_cases(Fixture& fixture, Cases& cases);
void add_leak_cases(Fixture& fixture, Cases& cases);

}  // namespace cordon::conformance
