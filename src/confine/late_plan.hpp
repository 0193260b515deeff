#pragma once

#include "plan/plan.hpp"

// A sandbox can be started with only the frame of its plan. The rest follows it, from the
// supervisor to init and from there to the command's process.
namespace cordon {

void send_late_plan(int init, const Plan& plan, bool hold);

// In init: fills in the rules, and passes the rest on. Returns `hold`.
bool receive_rules(int supervisor, int command, Plan& plan);
// In the command's process.
void receive_lockdown(int init, Plan& plan);

}  // namespace cordon
