#include <array>

#include "base/error.hpp"
#include "base/path.hpp"
#include "host/settings/rebuild.hpp"
#include "plan/planner.hpp"
#include "policy/request_rules.hpp"

namespace cordon {
namespace {

constexpr std::array<std::string_view, 14> kDisplaySettings{
    "LANG",      "LANGUAGE",        "TZ",      "TERM",           "COLORTERM", "NO_COLOR",
    "CLICOLOR",  "FORCE_COLOR",     "COLUMNS", "CLICOLOR_FORCE", "LS_COLORS", "LINES",
    "PY_COLORS", "CARGO_TERM_COLOR"};
// These are named one by one, since ssh users pass secrets in made-up LC_ variables.
constexpr std::array<std::string_view, 13> kLocaleSettings{
    "LC_ALL",       "LC_CTYPE",       "LC_COLLATE",       "LC_MESSAGES", "LC_NUMERIC",
    "LC_TIME",      "LC_MONETARY",    "LC_PAPER",         "LC_NAME",     "LC_ADDRESS",
    "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION"};
// These describe the sandbox, so an image's values for them would be wrong.
constexpr std::array<std::string_view, 5> kSandboxSettings{"HOME", "USER", "LOGNAME", "TMPDIR",
                                                           "PWD"};

// The value is only looked at. A copy of it would be in the memory of the sandbox's init.
void check_host_secret(const HostSecret& secret, std::string_view value,
                       const std::map<std::string, std::string>& inside) {
  constexpr size_t kLongest = 16'384, kShortestUnmistakable = 12;
  if (value.empty()) {
    throw Refusal(concat("the secret ", quote(secret.name), " has no value"),
                  "export the host variable that --secret-for names");
  }
  const auto is_control = [](char byte) {
    return static_cast<uint8_t>(byte) < ' ' || byte == 0x7f;
  };
  if (value.size() > kLongest || std::ranges::any_of(value, is_control)) {
    throw Refusal(concat("the secret ", quote(secret.name), " does not fit in a header"),
                  "give --secret-for one line of up to 16 KiB, or pass it with --secret");
  }
  for (const auto& [name, text] : inside) {
    if (value.size() < kShortestUnmistakable || text.find(value) == kNotFound) continue;
    throw Refusal(concat("--secret-for keeps ", quote(secret.from), " out of the sandbox, but ",
                         quote(name), " holds its value too"),
                  concat("do not pass ", quote(name)));
  }
}

}  // namespace

std::map<std::string, std::string> plan_environment(const Policy& policy, const HostFacts& facts,
                                                    const std::string& chdir) {
  const Caller& caller = facts.caller;
  std::map<std::string_view, std::string_view> host;
  for (const auto entry : caller.environment) {
    const size_t equals = entry.find('=');
    if (equals != std::string_view::npos)
      host.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  const bool has_usual_home = facts.home.real == caller.home || !facts.home.links.empty();
  std::map<std::string, std::string> environment{
      {"PATH", search_path(policy, caller)},
      {"HOME", has_usual_home ? caller.home : facts.home.real},
      {"USER", caller.name},
      {"LOGNAME", caller.name},
      {"TMPDIR", "/tmp"},
      {"PWD", chdir}};
  const auto pass = [&](std::string_view name) {
    const auto found = host.find(name);
    if (found != host.end()) environment[std::string(name)] = found->second;
  };
  for (const auto name : kDisplaySettings) pass(name);
  for (const auto name : kLocaleSettings) pass(name);
  if (facts.image_environment) {
    for (const auto& [name, value] : *facts.image_environment) {
      if (!contains(kSandboxSettings, name)) environment[name] = value;
    }
  } else {
    for (const auto& [name, value] : host) {
      if (auto shown = shown_variable(name, value, proxies_under(policy), caches_under(policy)))
        environment[std::string(name)] = std::move(*shown);
    }
  }
  if (const std::string& store = facts.toolchains.pnpm_store; !store.empty() && !facts.state) {
    environment["npm_config_store_dir"] = environment["pnpm_config_store_dir"] = store;
  }
  // A check for updates that is refused would get the blame for the command's own failure.
  if (facts.toolchains.is_npm_project && policy.network.mode != NetworkMode::kHost) {
    environment["npm_config_update_notifier"] = "false";
    environment["NO_UPDATE_NOTIFIER"] = "1";
  }
  if (const auto shell = caller.variable("SHELL"); shell && !facts.image_environment) {
    const bool is_shown =
        is_system_path(*shell) || contains(split(environment["PATH"], ':'), parent_path(*shell));
    environment["SHELL"] = is_shown ? *shell : "/bin/sh";
  }
  // npm retries even "no such name" for over a minute.
  if (facts.toolchains.is_npm_project && policy.network.mode != NetworkMode::kHost &&
      !needs_relay(policy)) {
    environment["npm_config_fetch_retries"] = "0";
  }
  for (const auto& [name, value] : facts.settings.variables) environment[name] = value;
  if (policy.workspace.git == GitAccess::kWrite || policy.workspace.mode == WorkspaceMode::kCopy) {
    for (const char* name : {"AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"}) {
      pass(concat("GIT_", name));
    }
  }

  for (const auto& name : policy.environment.pass) pass(name);
  for (const auto& [name, value] : policy.environment.set) environment[name] = value;
  for (const auto& [name, host_name] : policy.environment.secrets) {
    const auto found = host.find(host_name);
    if (found == host.end() || found->second.empty()) {
      throw Refusal(concat("the secret ", quote(name), " has no value"),
                    "export the host variable that --secret names");
    }
    environment[name] = found->second;
  }
  for (const HostSecret& secret : policy.network.secrets) {
    environment[secret.name] = placeholder_for(secret.name);
  }
  for (const HostSecret& secret : policy.network.secrets) {
    const auto found = host.find(secret.from);
    check_host_secret(secret, found == host.end() ? "" : trim(found->second), environment);
  }
  return environment;
}

}  // namespace cordon
