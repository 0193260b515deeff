#pragma once

#include "host/caller.hpp"
#include "host/resolver.hpp"
#include "policy/policy.hpp"

namespace cordon {

// A policy with nothing left open: `extends` followed, the workspace found, every default filled
// in and every path absolute. Resolving a resolved policy changes nothing.
struct ResolvedPolicy {
  Policy policy;
  std::string notice;  // why there is no workspace, if the user did not ask for that
};
ResolvedPolicy resolve_policy(const Policy& requested, const Caller& caller, Resolver& resolver);

// Returns the homes, apart from $HOME, that `folder` may be or hold: the caller's real one, that of
// whoever used sudo, and that of the folder's owner.
Strings homes_near(const HostPath& folder, const Caller& caller, Resolver& resolver);

// Says why `folder` is too much to be a default workspace, or returns "" if it is not.
std::string_view why_unfit(std::string_view folder, const Caller& caller, Resolver& resolver);
// This gives only the reasons that a command could not have brought about from within the folder.
std::string_view why_never_fit(std::string_view folder, const Caller& caller, Resolver& resolver);

// The folder that holds the homes of `--state`.
std::string state_root(const Caller& caller);

}  // namespace cordon
