#pragma once

#include "host/facts.hpp"

// A plain run cannot afford to watch which files the command opens. So after a failure, a file that
// Cordon hid or rebuilt is named only if something shows that the command wanted it.
namespace cordon {

// Names the hidden .env files that the command line, or a script or recipe that it runs, mentions.
// `command` may hold other text about the failure too.
void name_wanted_env_files(const Policy& policy, const HostFacts& facts, const Strings& command);

// Names the rebuilt settings files that are mentioned, or whose credentials could have been used.
void name_wanted_settings(const Policy& policy, const HostFacts& facts, const Strings& command);

}  // namespace cordon
