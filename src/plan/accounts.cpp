#include "plan/accounts.hpp"

namespace cordon {

// The new line goes first, because look-ups take the first match.

std::optional<std::string> passwd_for(const HostFacts& facts, Identity inside) {
  const Caller& caller = facts.caller;
  const Strings account = account_fields(caller.passwd, inside.uid);
  if (account.size() > 5 && (account[5] == caller.home || account[5] == facts.home.real)) return {};
  const bool home_fits = facts.home.real.find_first_of(":\n") == std::string::npos;
  return concat(account.empty() ? caller.name : account[0], ":x:", inside.uid, ":", inside.gid,
                "::", home_fits ? facts.home.real : "/tmp", ":/bin/sh\n", caller.passwd);
}

std::optional<std::string> group_for(const HostFacts& facts, Identity inside) {
  if (!account_fields(facts.group_text, inside.gid).empty()) return {};
  return concat(facts.caller.name, ":x:", inside.gid, ":\n", facts.group_text);
}

}  // namespace cordon
