#pragma once

#include <array>
#include <string>
#include <vector>

#include "host/facts.hpp"

// The files in which a project keeps its secrets: .env, .env.* and .envrc.
namespace cordon {

// These names are hidden even while they are missing, unless the command can write the real folder.
inline constexpr std::array kUsualEnvFiles{".env", ".env.local", ".envrc"};

bool is_env_name(std::string_view name);

// Returns those in `folder` that git does not track. For a symlink, it gives the target.
std::vector<HostPath> untracked_env_files(Resolver& resolver, const std::string& folder);

// Tells the user of a run that has failed which of them it did not see, and how to show one.
void name_hidden_env_files(const Policy& policy, const HostFacts& facts);

}  // namespace cordon
