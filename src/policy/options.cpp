#include "policy/options.hpp"

#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/path.hpp"
#include "policy/fields.hpp"
#include "policy/hide_pattern.hpp"
#include "policy/request_rules.hpp"

namespace cordon {
namespace {

std::string option_path(std::string_view text, std::string_view folder) {
  return is_from_home(text) ? parse_path(text) : path_from(folder, text);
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

// The options that do more than parse one value into one field.
bool take_special_option(Arguments& arguments, Policy& policy, std::string_view folder) {
  auto& files = policy.filesystem;
  const auto path = [&] { return option_path(arguments.value(), folder); };
  if (arguments.is("--read") || arguments.is("--read-at")) {
    files.read.push_back({path(), arguments.is("--read") ? "" : path()});
  } else if (arguments.is("--write") || arguments.is("--write-at")) {
    files.write.push_back({path(), arguments.is("--write") ? "" : path()});
  } else if (arguments.is("--hide")) {
    const std::string value = arguments.value();
    add_hide_option(files.hide, value, option_path(value, folder));
  } else if (arguments.is("--policy")) {
    policy.extends.push_back(parse_path(arguments.value()));
  } else if (arguments.is("--env")) {
    take_variable(arguments.value(), policy.environment);
  } else if (arguments.is("--secret")) {
    auto [name, host_name] = parse_secret(arguments.value());
    policy.environment.secrets[name] = std::move(host_name);
  } else if (arguments.is("--rule")) {
    policy.network.rules.push_back(parse_request_rule(arguments.value()));
  } else if (arguments.is("--secret-for")) {
    std::string host = parse_inspected_host(arguments.value());
    auto [name, from] = parse_secret(arguments.value());
    policy.network.secrets.push_back(
        {std::move(host), parse_host_secret_name(name), std::move(from)});
  } else if (arguments.is("--nested")) {
    policy.syscalls.nested = true;
  } else if (arguments.is("--writable-root")) {
    policy.writable_root = true;
  } else {
    return false;
  }
  return true;
}

bool take_field_option(Arguments& arguments, Policy& policy, std::string_view folder) {
  bool taken = false;
  const auto take_if_named = [&](const PolicyField& field, auto parse, auto& into) {
    if (!arguments.is(field.option)) return;
    taken = true;
    const std::string text = arguments.value();
    add_value(into, parse(field.form == PolicyField::kPath ? option_path(text, folder) : text));
  };
  for_each_field(take_if_named, policy);
  return taken;
}

}  // namespace

bool Arguments::next_option() {
  if (std::exchange(attached_, {})) {
    throw Refusal(concat(option_, " takes no value"), concat("write ", option_, " alone"));
  }
  if (at_end() || words_[next_].size() < 2 || words_[next_][0] != '-') return false;
  const std::string& next = words_[next_++];
  past_options_ = next == "--";
  if (past_options_) return false;
  option_ = next.substr(0, next.find('='));
  if (option_.size() < next.size()) attached_ = next.substr(option_.size() + 1);
  tried_.clear();
  return true;
}

bool Arguments::is(std::string_view name) {
  tried_.push_back(name);
  return option_ == name;
}

std::string Arguments::value() {
  if (const auto attached = std::exchange(attached_, {})) return *attached;
  if (at_end() || words_[next_] == "--") throw Refusal(option_ + " needs a value", "see --help");
  return word();
}

void Arguments::refuse_option() const {
  throw Refusal(concat("unknown option ", quote(option_)),
                concat("the nearest is ", nearest(option_, tried_), "; see --help"));
}

bool Arguments::skip_stray_word() {
  if (past_options_ || !contains(std::span(words_).subspan(next_), "--")) return false;
  ++next_;
  return true;
}

std::string Arguments::word() { return at_end() ? "" : words_[next_++]; }

Strings Arguments::rest() {
  const auto left = std::span(words_).subspan(std::exchange(next_, words_.size()));
  return {left.begin(), left.end()};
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

bool take_policy_option(Arguments& arguments, Policy& policy, std::string_view folder) try {
  return take_special_option(arguments, policy, folder) ||
         take_limit_option(arguments, policy.limits) ||
         take_field_option(arguments, policy, folder);
} catch (const Refusal& refusal) {
  if (std::string_view(refusal.what()).starts_with(arguments.option())) throw;
  throw Refusal(concat(arguments.option(), ": ", refusal.what()), refusal.fix());
}

void add_policy_options(const Strings& words, Policy& policy) {
  for (Arguments arguments(words); arguments.next_option();) {
    if (!take_policy_option(arguments, policy, "/")) arguments.refuse_option();
  }
}

}  // namespace cordon
