#include "verify/checks.hpp"

#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "policy/values.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kMostStages = 256;
constexpr size_t kMostServices = 32;
constexpr size_t kMostGlobs = 1000;

// Gives a value's own refusal its place in the document.
template <typename Parse>
auto at_place(const JsonInput& place, std::string_view text, Parse parse) {
  try {
    return parse(text);
  } catch (const Refusal& refusal) {
    place.refuse(refusal.what(), refusal.fix());
  }
}

std::vector<JsonInput> at_most(size_t most, const JsonInput& list) {
  auto items = list.items();
  if (items.size() > most) list.refuse(concat("has more than ", most, " entries"), "merge some");
  return items;
}

std::string filled_text(const JsonInput& input) {
  std::string text = input.text();
  if (trim(text).empty()) input.refuse("is empty", "fill it in, or remove it");
  return text;
}

std::string inner_path(const JsonInput& input) {
  const std::string path = filled_text(input);
  if (path.starts_with('/') || contains(split(path, '/'), "..")) {
    input.refuse(concat(quote(path), " is not inside the workspace"),
                 "write a relative path without ..");
  }
  return normal_path("/" + path).substr(1);
}

Strings read_globs(const JsonInput& list) {
  Strings globs;
  for (const JsonInput& item : at_most(kMostGlobs, list)) {
    const std::string path = inner_path(item);
    globs.push_back(path.empty() ? "**" : item.text());
  }
  return globs;
}

Variables read_variables(const JsonInput& object) {
  Variables variables;
  for (const auto& [name, value] : object.members()) {
    const std::string lower = lowercase(at_place(value, name, parse_variable_name));
    if (lower.starts_with("cordon_") ||
        contains(split("http_proxy https_proxy all_proxy no_proxy ftp_proxy", ' '), lower)) {
      value.refuse("Cordon sets this variable", "remove it");
    }
    variables[name] = value.scalar();
  }
  return variables;
}

Stage read_stage(const JsonInput& input) {
  input.allow_keys({"name", "run", "dir", "timeout"});
  Stage stage{filled_text(input.at("name")), filled_text(input.at("run"))};
  if (const auto dir = input.find("dir")) stage.dir = inner_path(*dir);
  if (const auto timeout = input.find("timeout")) {
    stage.timeout_ms = at_place(*timeout, timeout->scalar(), parse_duration);
    if (stage.timeout_ms == 0U) timeout->refuse("is zero", "write a time such as 5m");
  }
  return stage;
}

std::vector<Stage> read_stages(const JsonInput& list) {
  std::vector<Stage> stages;
  std::set<std::string> names;
  for (const JsonInput& item : at_most(kMostStages, list)) {
    stages.push_back(read_stage(item));
    if (!names.insert(stages.back().name).second) {
      item.refuse(concat("the name ", quote(stages.back().name), " is taken"), "rename one");
    }
  }
  return stages;
}

Service read_service(const JsonInput& input) {
  input.allow_keys({"name", "run", "image", "port", "health", "env"});
  Service service{filled_text(input.at("name"))};
  if (const auto run = input.find("run")) service.run = filled_text(*run);
  if (const auto image = input.find("image")) service.image = filled_text(*image);
  if (!service.run && !service.image) input.refuse("has neither run nor image", "add one");
  if (const auto health = input.find("health")) service.health = filled_text(*health);
  if (const auto env = input.find("env")) service.env = read_variables(*env);
  if (const auto port = input.find("port")) {
    const uint64_t number = parse_unsigned(port->scalar()).value_or(0);
    if (number == 0 || number > UINT16_MAX) port->refuse("is not a port", "write 1 to 65535");
    service.port = number;
  }
  return service;
}

// Each key that `input` has replaces what is in `checks`.
void read_keys(const JsonInput& input, Checks& checks) {
  if (const auto setup = input.find("setup")) checks.setup = read_stages(*setup);
  if (const auto stages = input.find("stages")) checks.stages = read_stages(*stages);
  if (const auto env = input.find("env")) checks.env = read_variables(*env);
  if (const auto artifacts = input.find("artifacts")) checks.artifacts = read_globs(*artifacts);
  if (const auto tests = input.find("tests")) checks.tests = read_globs(*tests);
  if (const auto services = input.find("services")) {
    checks.services.clear();
    for (const JsonInput& item : at_most(kMostServices, *services)) {
      checks.services.push_back(read_service(item));
    }
  }
}

}  // namespace

Checks read_checks(std::string_view text, const std::string& origin, const std::string& profile) {
  const JsonInput document = JsonInput::parse(text, origin);
  if (const auto version = document.find("version"); version && version->whole_number() != 1) {
    version->refuse("this Cordon knows only version 1", "upgrade Cordon");
  }
  const std::vector<std::string_view> keys{"setup",    "stages",    "env",
                                           "services", "artifacts", "tests"};
  auto top_keys = keys;
  top_keys.insert(top_keys.end(), {"version", "profiles", "$schema"});
  document.allow_keys(top_keys);
  Checks checks;
  read_keys(document, checks);

  Strings names;
  if (const auto profiles = document.find("profiles")) {
    for (const auto& [name, input] : profiles->members()) {
      input.allow_keys(keys);
      Checks unused;
      read_keys(input, name == profile && !profile.empty() ? checks : unused);
      names.push_back(name);
    }
  }
  if (!profile.empty() && !contains(names, profile)) {
    throw Refusal(concat(origin, " has no profile ", quote(profile)),
                  names.empty() ? "leave out --profile" : "it has " + quote(join(names, ", ")));
  }
  return checks;
}

}  // namespace cordon::verify
