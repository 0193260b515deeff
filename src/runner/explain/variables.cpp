#include "runner/explain/variables.hpp"

#include <fnmatch.h>

#include "base/file.hpp"
#include "host/resolver.hpp"

namespace cordon {
namespace {

constexpr size_t kMostBytesSearched = size_t{32} << 20;

// These describe the caller's shell, desktop or route to the network, and mean nothing inside.
constexpr std::string_view kSessionVariables =
    "_ shlvl oldpwd ps[0-4] prompt_command hist* hostname mail motd_shown sudo_* ssh_client "
    "ssh_connection ssh_tty xdg_session_* xdg_seat* xdg_vtnr term_* vte_* windowid tmux* sty "
    "less* invocation_id journal_stream systemd_exec_pid http_proxy https_proxy all_proxy no_proxy";

constexpr std::string_view kSecretVariables =
    "*token* *secret* *passw* *passphrase* *pass *_pwd *_pw *key *keys *key_* *credential* *_creds "
    "*auth *auth_* *authorization* *private* *cookie* *session* *_pat *_dsn *jwt* *webhook*";

bool is_listed(std::string_view name, std::string_view patterns) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(split(patterns, ' '), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), lower.c_str(), 0) == 0;
  });
}

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool holds_password(std::string_view value) {
  const size_t scheme = value.find("://");
  return (scheme != kNotFound && value.find('@', scheme) != kNotFound) ||
         is_listed(value, "*password=* *token=* *secret=* *private?key*");
}

}  // namespace

std::vector<WithheldVariable> withheld_variables(const Attempts& observed, const Receipt& receipt,
                                                 const Caller& caller) {
  std::map<std::string_view, WithheldVariable> found;
  for (const auto entry : caller.environment) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name.empty() || !std::ranges::all_of(name, is_in_word) ||
        observed.given_variables.contains(name) || is_listed(name, kSessionVariables)) {
      continue;
    }
    found[name] = {.name = std::string(name),
                   .is_secret = is_listed(name, kSecretVariables) ||
                                holds_password(entry.substr(name.size()))};
  }
  size_t searched = 0;
  const auto search = [&](std::string_view text) {
    searched += text.size();
    while (!text.empty()) {
      const size_t length = std::ranges::find_if_not(text, is_in_word) - text.begin();
      const auto named = length == 0 ? found.end() : found.find(text.substr(0, length));
      if (named != found.end()) named->second.is_named = true;
      text.remove_prefix(std::max<size_t>(length, 1));
    }
  };
  search(join(receipt.command, " "));
  Resolver resolver;
  for (const auto& path : observed.opened) {
    if (found.empty() || searched > kMostBytesSearched) break;
    // The command may have put a symlink there since.
    const HostPath& file = resolver.resolve(path);
    if (file.is_file() && (file.links.empty() || observed.opened.contains(file.real))) {
      search(read_if_regular(file.real).value_or(""));
    }
  }
  std::vector<WithheldVariable> variables;
  variables.reserve(found.size());
  for (auto& entry : found) variables.push_back(std::move(entry.second));
  return variables;
}

}  // namespace cordon
