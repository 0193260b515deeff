#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/policy.hpp"
#include "policy/read.hpp"

namespace cordon {

// Each variable, and its default in the home.
inline constexpr std::pair<std::string_view, std::string_view> kXdgFolders[]{
    {"XDG_CONFIG_HOME", ".config"},
    {"XDG_CACHE_HOME", ".cache"},
    {"XDG_DATA_HOME", ".local/share"},
    {"XDG_STATE_HOME", ".local/state"}};

// Says who started Cordon, and from where.
struct Caller {
  Identity id;
  bool is_root = false;  // uid 0 with other users beneath it, unlike the 0 of `unshare -r`
  std::string name;
  std::string home;
  std::string account_home;                   // from the user database; may differ from $HOME
  std::string folder;                         // empty if the current folder was deleted
  std::string passwd;                         // the text of /etc/passwd
  std::vector<std::string_view> environment;  // NAME=VALUE

  std::optional<std::string_view> variable(std::string_view name) const;
  // Expands a leading "~" or "$NAME", with the XDG defaults. An unset variable gives "".
  std::string expand(std::string_view pattern) const;
  PolicySearch policy_search() const;
  // Returns the home of this uid, or "" if it has none. For a user who is not in
  // /etc/passwd it starts a program, once, so ask only where there is a reason to.
  std::string home_of(uint32_t uid) const;
  // Returns the home of whoever became root with sudo, or "" if nobody did.
  std::string sudo_home() const;
};

Caller current_caller();

// Returns the fields of the line for `id`, if any, in the text of /etc/passwd or /etc/group.
Strings account_fields(std::string_view database, uint32_t id);

}  // namespace cordon
