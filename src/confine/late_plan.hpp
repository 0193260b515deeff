#pragma once

#include "plan/plan.hpp"

// A sandbox can be started with only the frame of its plan. The rest follows it, from the
// supervisor to init and from there to the command's process.
namespace cordon {

void send_late_plan(int init, const Plan& plan, bool hold);

// Init calls this. It fills in the rules, passes the rest to the command, and returns `hold`.
// With no command, it fills in the rest too.
bool receive_rules(int supervisor, int command, Plan& plan);
void receive_command_settings(int init, Plan& plan);

}  // namespace cordon
