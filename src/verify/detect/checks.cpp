#include "verify/detect/checks.hpp"

#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "image/reference.hpp"
#include "policy/hosts.hpp"
#include "policy/values.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kMostStages = 256;
constexpr size_t kMostServices = 32;
constexpr size_t kMostGlobs = 1000;

// Works like JsonInput::allow_keys(), but answers a key that asks for a grant with advice.
void allow_keys(const JsonInput& input, const std::vector<std::string_view>& keys) {
  for (const auto& [key, value] : input.members()) {
    const std::string name = lowercase(key);
    if (name.find("secret") != std::string::npos ||
        (name == "environment" && value.is_object() && value.find("secrets"))) {
      value.refuse("only the operator grants secrets",
                   "remove it, and use --secret or a --policy file");
    }
    if (name.find("allow") != std::string::npos ||
        contains(split("network net publish proxy egress hosts", ' '), name)) {
      value.refuse("only the operator grants network access",
                   "remove it, and use --allow, --setup-allow or a --policy file");
    }
  }
  input.allow_keys(keys);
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
  for (size_t at = 0; (at = path.find('\\', at)) < path.size() - 1; at += 2) {
    // In a glob it may escape a sign, but before a name it can only be Windows' separator.
    if (std::isalnum(static_cast<unsigned char>(path[at + 1])) != 0 ||
        path.substr(at + 1, 2) == "**") {
      input.refuse(concat(quote(path), " has a backslash"), "write / between folders");
    }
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
    const std::string lower = lowercase(value.parsed(name, parse_variable_name));
    if (lower.starts_with("cordon_") ||
        contains(split("http_proxy https_proxy all_proxy no_proxy ftp_proxy", ' '), lower)) {
      value.refuse("Cordon sets this variable", "remove it");
    }
    variables[name] = value.scalar();
  }
  return variables;
}

Stage read_stage(const JsonInput& input) {
  allow_keys(input, {"name", "run", "dir", "timeout", "advisory"});
  Stage stage{filled_text(input.at("name")), filled_text(input.at("run"))};
  if (const auto dir = input.find("dir")) stage.dir = inner_path(*dir);
  if (const auto advisory = input.find("advisory")) stage.advisory = advisory->boolean();
  if (const auto timeout = input.find("timeout")) {
    stage.timeout_ms = timeout->parsed(timeout->scalar(), parse_duration);
    if (stage.timeout_ms == 0U) timeout->refuse("is zero", "write a time such as 5m");
  }
  return stage;
}

Stage read_setup_stage(const JsonInput& input) {
  Stage stage = read_stage(input);
  if (stage.advisory) input.refuse("setup cannot be advisory", "end its command with || true");
  return stage;
}

// The name is one label, so that it cannot pose as a host of the internet.
std::string service_name(const JsonInput& input) {
  std::string name = filled_text(input);
  if (name.find_first_of(".:") != std::string::npos || !canonical_host(name)) {
    input.refuse(concat(quote(name), " cannot be a host name"), "use letters, digits, - and _");
  }
  if (contains(split("localhost cordon ip6-localhost ip6-loopback", ' '), lowercase(name))) {
    input.refuse(concat("the name ", quote(name), " is reserved"), "choose another");
  }
  return name;
}

std::string health_path(const JsonInput& input) {
  std::string path = input.text();
  const auto is_visible = [](char byte) { return byte > ' ' && byte < 0x7f; };
  if (!path.starts_with('/') || !std::ranges::all_of(path, is_visible)) {
    input.refuse(concat(quote(path), " is not a path"), "write it like /ready, percent-encoded");
  }
  return path;
}

Service read_service(const JsonInput& input) {
  allow_keys(input, {"name", "run", "image", "port", "health", "env"});
  Service service{service_name(input.at("name"))};
  if (const auto run = input.find("run")) service.run = filled_text(*run);
  if (const auto image = input.find("image")) {
    service.image = filled_text(*image);
    image->parsed(*service.image, parse_image_reference);
  }
  if (!service.run && !service.image) input.refuse("has neither run nor image", "add one");
  if (const auto health = input.find("health")) service.health = health_path(*health);
  if (const auto env = input.find("env")) service.env = read_variables(*env);
  if (const auto port = input.find("port")) {
    const uint64_t number = parse_unsigned(port->scalar()).value_or(0);
    if (number == 0 || number > UINT16_MAX) port->refuse("is not a port", "write 1 to 65535");
    service.port = number;
  }
  if (service.health && !service.port) input.refuse("has health but no port", "add port");
  return service;
}

// Reads a list of stages or of services, and refuses a name that two of them have.
template <typename Item>
std::vector<Item> read_named(const JsonInput& list, size_t most, Item (*read)(const JsonInput&)) {
  std::vector<Item> items;
  std::set<std::string> taken;
  for (const JsonInput& input : at_most(most, list)) {
    std::string name = items.emplace_back(read(input)).name;
    if (std::is_same_v<Item, Service>) name = lowercase(name);  // it is a host name
    if (!taken.insert(name).second)
      input.refuse(concat("the name ", quote(name), " is taken"), "rename one");
  }
  return items;
}

// Each key that `input` has replaces what is in `checks`.
void read_keys(const JsonInput& input, Checks& checks) {
  if (const auto list = input.find("setup"))
    checks.setup = read_named(*list, kMostStages, read_setup_stage);
  if (const auto list = input.find("stages"))
    checks.stages = read_named(*list, kMostStages, read_stage);
  if (const auto env = input.find("env")) checks.env = read_variables(*env);
  if (const auto artifacts = input.find("artifacts")) checks.artifacts = read_globs(*artifacts);
  if (const auto tests = input.find("tests")) checks.tests = read_globs(*tests);
  if (const auto list = input.find("services"))
    checks.services = read_named(*list, kMostServices, read_service);
}

}  // namespace

Checks read_checks(std::string_view text, const std::string& origin, const std::string& profile) {
  const JsonInput document = JsonInput::parse(text, origin, kMostGlobs);
  if (const auto version = document.find("version"); version && version->whole_number() != 1) {
    version->refuse("this Cordon knows only version 1", "upgrade Cordon");
  }
  const std::vector<std::string_view> keys{"setup",    "stages",    "env",
                                           "services", "artifacts", "tests"};
  auto top_keys = keys;
  top_keys.insert(top_keys.end(), {"version", "profiles", "$schema"});
  allow_keys(document, top_keys);
  Checks checks;
  read_keys(document, checks);

  Strings names;
  if (const auto profiles = document.find("profiles")) {
    for (const auto& [name, input] : profiles->members()) {
      allow_keys(input, keys);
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
