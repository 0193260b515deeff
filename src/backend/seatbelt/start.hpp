#pragma once

#include <optional>
#include <string>

#include "plan/plan.hpp"
#include "policy/receipt.hpp"

//   supervisor ── spawn ──► sandbox-exec ── exec ──► the starter ── exec ──► command
//       └───────────────────── a socket ─────────────────┘
//
// The starter is Cordon's own program. sandbox-exec's failures look like any exit status, so the
// starter tells the supervisor that the profile is in force. It also brings in the command's
// environment, which must not reach a program that is not yet confined.
namespace cordon {

// The starter is `cordon sandbox-exec-start DESCRIPTOR`.
inline constexpr const char* kStarterCommand = "sandbox-exec-start";
[[noreturn]] void become_starter(const std::string& descriptor);

// The starter waits for this, and runs nothing if the supervisor goes first.
void order_start(int starter, const Plan& plan, const Strings& command);

struct StartReport {
  bool was_confined = false;
  std::optional<Outcome> failure;
};
// Call it after the starter has ended.
StartReport read_start_report(int starter, const Plan& plan, const Strings& command);

}  // namespace cordon
