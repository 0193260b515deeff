#include "host/caller.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <map>

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/program.hpp"

extern char** environ;  // NOLINT(readability-redundant-declaration): not in every unistd.h

namespace cordon {
namespace {

bool has_other_users() {
  const std::string map = read_if_regular("/proc/self/uid_map").value_or("");
  const auto words = split(trim(map), ' ');
  return words.size() != 3 || words[1] == "0" || words[2] != "1";
}

// A static program cannot load NSS modules, so a user of LDAP or sssd is looked up with getent.
Strings directory_account(uint32_t uid) {
  static std::map<uint32_t, Strings> known;
  const auto [entry, is_new] = known.try_emplace(uid);
  if (is_new && path_exists("/usr/bin/getent")) {
    entry->second = account_fields(capture({{"/usr/bin/getent", "passwd", concat(uid)}}).out, uid);
  }
  return entry->second;
}

std::string home_in(const Strings& account) {
  return account.size() > 5 && account[5].starts_with('/') ? normal_path(account[5]) : "";
}

}  // namespace

std::optional<std::string_view> Caller::variable(std::string_view wanted) const {
  for (const auto entry : environment) {
    if (entry.size() > wanted.size() && entry[wanted.size()] == '=' && entry.starts_with(wanted)) {
      return entry.substr(wanted.size() + 1);
    }
  }
  return std::nullopt;
}

std::string Caller::expand(std::string_view pattern) const {
  const std::string_view head = pattern.substr(0, pattern.find('/'));
  const std::string_view tail = pattern.substr(head.size());
  if (head == "~") return concat(home, tail);
  if (!head.starts_with('$')) return std::string(pattern);
  if (const auto value = variable(head.substr(1)); value && value->starts_with('/')) {
    return normal_path(concat(*value, tail));
  }
  for (const auto& [variable_name, fallback] : kXdgFolders) {
    if (variable_name == head.substr(1)) return concat(home, "/", fallback, tail);
  }
  return "";
}

PolicySearch Caller::policy_search() const {
  return {folder, home, expand("$XDG_CONFIG_HOME/cordon/policies")};
}

std::string Caller::home_of(uint32_t uid) const {
  const Strings account = account_fields(passwd, uid);
  return home_in(account.empty() ? directory_account(uid) : account);
}

std::string Caller::sudo_home() const {
  const auto uid = is_root ? parse_unsigned(variable("SUDO_UID").value_or("")) : std::nullopt;
  if (!uid) return "";
  const std::string found = home_of(static_cast<uint32_t>(*uid));
  return found.empty() ? std::string(variable("SUDO_HOME").value_or("")) : found;
}

Caller current_caller() {
  Caller caller;
  caller.id = {geteuid(), getegid()};
  caller.is_root = caller.id.uid == 0 && has_other_users();
  for (char** entry = environ; *entry; ++entry) caller.environment.emplace_back(*entry);
  caller.passwd = read_if_regular("/etc/passwd").value_or("");

  Strings account = account_fields(caller.passwd, caller.id.uid);
  const bool is_named = caller.variable("USER") && caller.variable("HOME");
  if (account.empty() && !is_named) account = directory_account(caller.id.uid);
  caller.name = account.empty() ? caller.variable("USER").value_or("") : account[0];
  if (caller.name.empty() || caller.name.find_first_of(":/\n") != kNotFound) {
    caller.name = "user";
  }
  caller.account_home = home_in(account);
  const std::string_view home = caller.variable("HOME").value_or("");
  caller.home = home.starts_with('/') ? normal_path(home) : caller.account_home;
  if (caller.home.empty() || caller.home == "/") caller.home = concat("/home/", caller.name);

  std::array<char, PATH_MAX> folder;
  if (getcwd(folder.data(), folder.size())) caller.folder = folder.data();
  return caller;
}

Strings account_fields(std::string_view database, uint32_t id) {
  const std::string wanted = concat(":", id, ":");
  for (std::string_view line : split(database, '\n')) {
    const size_t second = line.find(':', line.find(':') + 1);
    if (second == kNotFound || !line.substr(second).starts_with(wanted)) continue;
    Strings fields;
    for (size_t start = 0; start <= line.size(); start += fields.back().size() + 1)
      fields.emplace_back(line.substr(start, line.find(':', start) - start));
    return fields;
  }
  return {};
}

}  // namespace cordon
