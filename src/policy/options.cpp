#include "policy/options.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/path.hpp"
#include "policy/hide_pattern.hpp"
#include "policy/hosts.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

std::string take_path(Arguments& arguments, std::string_view folder) {
  const std::string path = parse_path(arguments.value());
  return is_from_home(path) ? path : path_from(folder, path);
}

bool take_place_option(Arguments& arguments, Policy& policy, std::string_view folder) {
  auto& files = policy.filesystem;
  const auto path = [&] { return take_path(arguments, folder); };
  if (arguments.is("--read")) {
    files.read.push_back({path(), ""});
  } else if (arguments.is("--write")) {
    files.write.push_back({path(), ""});
  } else if (arguments.is("--read-at")) {
    files.read.push_back({path(), path()});
  } else if (arguments.is("--write-at")) {
    files.write.push_back({path(), path()});
  } else if (arguments.is("--hide")) {
    const std::string value = parse_path(arguments.value());
    add_hide_option(files.hide, value, is_from_home(value) ? value : path_from(folder, value));
  } else if (arguments.is("--workspace")) {
    policy.workspace.path = path();
  } else if (arguments.is("--workspace-mode")) {
    policy.workspace.mode = parse_workspace_mode(arguments.value());
  } else if (arguments.is("--git")) {
    policy.workspace.git = parse_git_access(arguments.value());
  } else if (arguments.is("--chdir")) {
    policy.chdir = path();
  } else if (arguments.is("--state")) {
    policy.state = parse_state_name(arguments.value());
  } else if (arguments.is("--engine-socket")) {
    policy.engine_socket = path();
  } else {
    for (const auto& list : kPathLists) {
      if (!arguments.is(list.option)) continue;
      (files.*list.member).push_back(path());
      return true;
    }
    return false;
  }
  return true;
}

bool take_limit_option(Arguments& arguments, Limits& limits) {
  for (const auto& field : kLimitFields) {
    if (!arguments.is(field.option)) continue;
    limits.*field.member = parse_limit(field.unit, arguments.value());
    return true;
  }
  if (!arguments.is("--rlimit")) return false;
  const std::string text = arguments.value();
  const size_t equals = text.find('=');
  if (equals == std::string::npos) {
    throw Refusal(concat(quote(text), " is not NAME=VALUE"), "write it like nofile=1024");
  }
  const auto [name, value] = parse_rlimit(text.substr(0, equals), text.substr(equals + 1));
  limits.rlimits[name] = value;
  return true;
}

void take_variable(const std::string& text, Policy::Environment& environment) {
  const size_t equals = text.find('=');
  const std::string name = parse_variable_name(text.substr(0, equals));
  if (equals == std::string::npos) {
    environment.set.erase(name);
    environment.pass.push_back(name);
  } else {
    environment.set[name] = text.substr(equals + 1);
  }
}

bool take_other_option(Arguments& arguments, Policy& policy) {
  if (arguments.is("--policy")) {
    policy.extends.push_back(parse_path(arguments.value()));
  } else if (arguments.is("--user")) {
    policy.user = parse_identity(arguments.value());
  } else if (arguments.is("--env")) {
    take_variable(arguments.value(), policy.environment);
  } else if (arguments.is("--secret")) {
    auto [name, host_name] = parse_secret(arguments.value());
    policy.environment.secrets[name] = std::move(host_name);
  } else if (arguments.is("--net")) {
    policy.network.mode = parse_network_mode(arguments.value());
  } else if (arguments.is("--allow")) {
    policy.network.allow.push_back(parse_allowed_host(arguments.value()));
  } else if (arguments.is("--allow-private")) {
    policy.network.allow_private.push_back(parse_private_host(arguments.value()));
  } else if (arguments.is("--publish")) {
    policy.network.publish.push_back(parse_published_port(arguments.value()));
  } else if (arguments.is("--proxy")) {
    policy.network.proxy = parse_proxy_url(arguments.value());
  } else if (arguments.is("--allow-syscall")) {
    policy.syscalls.allow.push_back(arguments.value());
  } else if (arguments.is("--deny-syscall")) {
    policy.syscalls.deny.push_back(arguments.value());
  } else if (arguments.is("--nested")) {
    policy.syscalls.nested = true;
  } else if (arguments.is("--backend")) {
    policy.backend = parse_backend(arguments.value());
  } else if (arguments.is("--image")) {
    policy.image = arguments.value();
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool Arguments::next_option() {
  if (std::exchange(attached_, nullptr)) {
    throw Refusal(concat(option_, " takes no value"), concat("write ", option_, " alone"));
  }
  if (words_.empty()) return false;
  const std::string_view next = words_.front();
  if (next.size() < 2 || next[0] != '-') return false;
  words_ = words_.subspan(1);
  past_options_ = next == "--";
  if (past_options_) return false;
  option_ = next.substr(0, next.find('='));
  if (option_.size() < next.size()) attached_ = next.data() + option_.size() + 1;
  tried_.clear();
  return true;
}

bool Arguments::is(std::string_view name) {
  tried_.push_back(name);
  return option_ == name;
}

std::string Arguments::value() {
  if (attached_) return std::exchange(attached_, nullptr);
  if (words_.empty() || std::string_view(words_.front()) == "--") {
    throw Refusal(concat(option_, " needs a value"), "see --help");
  }
  return word();
}

void Arguments::refuse_option() const {
  throw Refusal(concat("unknown option ", quote(option_)),
                concat("the nearest is ", nearest(option_, tried_), "; see --help"));
}

bool Arguments::skip_stray_word() {
  if (past_options_ || !contains(words_, std::string_view("--"))) return false;
  words_ = words_.subspan(1);
  return true;
}

std::string Arguments::word() {
  if (words_.empty()) return "";
  const char* const next = words_.front();
  words_ = words_.subspan(1);
  return next;
}

Strings Arguments::rest() {
  const auto words = std::exchange(words_, {});
  return {words.begin(), words.end()};
}

std::string path_from(std::string_view folder, std::string_view text) {
  const std::string path = parse_path(text);
  if (folder.empty() && !path.starts_with('/')) {
    throw Refusal(
        concat(quote(path), " is relative, and the current folder is deleted or too deep"),
        "change to another folder, or give an absolute path");
  }
  return normal_path(join_path(folder, path));
}

bool take_policy_option(Arguments& arguments, Policy& policy, std::string_view folder) {
  try {
    return take_place_option(arguments, policy, folder) ||
           take_limit_option(arguments, policy.limits) || take_other_option(arguments, policy);
  } catch (const Refusal& refusal) {
    if (std::string_view(refusal.what()).starts_with(arguments.option())) throw;
    throw Refusal(concat(arguments.option(), ": ", refusal.what()), refusal.fix());
  }
}

}  // namespace cordon
