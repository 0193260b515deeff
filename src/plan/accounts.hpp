#pragma once

#include <optional>
#include <string>

#include "host/facts.hpp"

// Replacements for /etc/passwd and /etc/group. Nothing where the host's file already fits.
namespace cordon {

std::optional<std::string> passwd_for(const HostFacts& facts, Identity inside);
std::optional<std::string> group_for(const HostFacts& facts, Identity inside);

}  // namespace cordon
