#include "policy/read.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/fields.hpp"
#include "policy/options.hpp"
#include "policy/request_rules.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

// Refuses any key but `others` and the section's own in for_each_field().
void check_keys(const JsonInput& input, std::string_view section,
                std::vector<std::string_view> others) {
  for_each_field([&](const PolicyField& field, auto) {
    if (field.section == section) others.push_back(field.key);
  });
  input.allow_keys(others);
}

std::optional<JsonInput> find_section(const JsonInput& document, std::string_view name,
                                      std::vector<std::string_view> other_keys = {}) {
  auto section = document.find(name);
  if (section) check_keys(*section, name, std::move(other_keys));
  return section;
}

void read_fields(const JsonInput& document, Policy& policy) {
  const auto read = [&]<typename Member>(const PolicyField& field, auto parse, Member& into) {
    const auto section = field.section.empty() ? document : document.find(field.section);
    const auto input = section ? section->find(field.key) : std::nullopt;
    if (!input) return;
    for (const auto& item :
         std::is_same_v<Member, Strings> ? input->items() : std::vector{*input}) {
      const bool may_be_number = field.form == PolicyField::kTextOrNumber;
      add_value(into, item.parsed(may_be_number ? item.scalar() : item.text(), parse));
    }
  };
  for_each_field(read, policy);
}

void read_grants(const JsonInput& object, std::string_view key, std::vector<Grant>& into) {
  const auto list = object.find(key);
  if (!list) return;
  const auto path = [](const JsonInput& input) { return input.parsed(input.text(), parse_path); };
  for (const auto& item : list->items()) {
    if (item.is_object()) {
      item.allow_keys({"path", "at"});
      const auto at = item.find("at");
      into.push_back({path(item.at("path")), at ? path(*at) : ""});
    } else {
      into.push_back({path(item), ""});
    }
  }
}

void read_environment(const JsonInput& input, Policy::Environment& environment) {
  if (const auto set = input.find("set")) {
    for (const auto& [name, value] : set->members()) {
      if (name.find('\0') != std::string::npos) value.refuse("holds a NUL character", "remove it");
      environment.set[value.parsed(name, parse_variable_name)] = value.scalar();
    }
  }
  if (const auto secrets = input.find("secrets")) {
    for (const auto& item : secrets->items()) {
      auto [name, host_name] = item.parsed(item.text(), parse_secret);
      environment.secrets[name] = std::move(host_name);
    }
  }
}

void read_network(const JsonInput& input, Policy::Network& network) {
  const auto parsed = [](const JsonInput& item, auto parse) {
    return item.parsed(item.text(), parse);
  };
  if (const auto rules = input.find("rules")) {
    for (const auto& item : rules->items()) {
      item.allow_keys({"methods", "host", "path"});
      RequestRule rule{.host = parsed(item.at("host"), parse_inspected_host),
                       .path = parsed(item.at("path"), parse_rule_path)};
      const JsonInput methods = item.at("methods");
      for (const auto& method : methods.items())
        rule.methods.push_back(parsed(method, parse_method));
      if (rule.methods.empty()) methods.refuse("is empty", "name a method, or * for any");
      network.rules.push_back(std::move(rule));
    }
  }
  if (const auto secrets = input.find("secrets")) {
    for (const auto& item : secrets->items()) {
      item.allow_keys({"host", "name", "from"});
      const JsonInput name = item.at("name");
      network.secrets.push_back({parsed(item.at("host"), parse_inspected_host),
                                 parsed(name, parse_host_secret_name),
                                 parsed(item.find("from").value_or(name), parse_host_secret_name)});
    }
  }
}

void read_limits(const JsonInput& input, Limits& limits) {
  std::vector<std::string_view> keys{"rlimits"};
  for (const auto& field : kLimitFields) keys.push_back(field.key);
  input.allow_keys(keys);
  for (const auto& field : kLimitFields) {
    if (const auto value = input.find(field.key)) {
      limits.*field.member =
          value->parsed(value->scalar(), [&](auto text) { return parse_limit(field.unit, text); });
    }
  }
  if (const auto rlimits = input.find("rlimits")) {
    for (const auto& member : rlimits->members()) {
      const auto rlimit = member.second.parsed(
          member.second.scalar(), [&](auto text) { return parse_rlimit(member.first, text); });
      if (!limits.rlimits.insert(rlimit).second) member.second.refuse("repeated", "keep one");
    }
  }
}

struct Source {
  std::string origin, text, folder;
  std::string file;  // for a built-in policy, the one that would take its place
  bool is_builtin = false;
};

// A name never falls back to a file in the current folder, which may be the untrusted workspace.
bool is_name(const std::string& reference) {
  return reference.find('/') == std::string::npos && !lowercase(reference).ends_with(".json") &&
         !reference.ends_with(".jsonc");
}

Source find_source(const std::string& reference, const PolicySearch& search) {
  std::string path;
  if (is_name(reference)) {
    path = join_path(search.named, reference + ".json");
    if (!path_exists(path)) {
      Strings names;
      for (const auto& [name, text] : tables::builtin_policies()) {
        if (name == reference)
          return {concat("policy ", name), std::string(text), search.folder, path, true};
        names.emplace_back(name);
      }
      throw Refusal(concat("there is no policy named ", quote(reference)),
                    concat("for a file write ./", reference, "; or save one as ", path,
                           "; or use a built-in one: ", join(names, ", ")));
    }
  } else {
    path = is_from_home(reference) ? absolute_path(reference, "", search.home)
                                   : path_from(search.folder, reference);
    if (search.check_file) search.check_file(path);
  }
  return {path, read_input(path), std::string(parent_path(path)), path};
}

struct Followed {
  std::set<std::string> open;  // the origins of the policies that extend the current one
  std::vector<RequestRule> builtin_rules;
  Strings own_hosts;  // those that the user's own policies allow
};

// A registry's built-in rules give way to a user who allows its host by name, with no rule.
void add_builtin_rules(Followed& followed, std::vector<RequestRule>& rules) {
  std::erase_if(followed.builtin_rules, [&](const RequestRule& builtin) {
    const HostPattern host = HostPattern::parse(builtin.host);
    const auto is_for_it = [&](const RequestRule& own) {
      const HostPattern own_host = HostPattern::parse(own.host);
      return own_host.covers(host.host) && restricts_port(own_host, host.port);
    };
    return (contains(followed.own_hosts, host.host) || contains(followed.own_hosts, host.text())) &&
           std::ranges::none_of(rules, is_for_it);
  });
  rules.insert(rules.begin(), followed.builtin_rules.begin(), followed.builtin_rules.end());
}

void note_hosts(Policy::Network& network, bool is_builtin, Followed& followed) {
  if (!is_builtin) {
    followed.own_hosts.insert(followed.own_hosts.end(), network.allow.begin(), network.allow.end());
    return;
  }
  for (RequestRule& rule : std::exchange(network.rules, {})) {
    if (!contains(followed.builtin_rules, rule)) followed.builtin_rules.push_back(std::move(rule));
  }
}

Policy follow_extends(Policy policy, const PolicySearch& search, Followed& followed) {
  constexpr size_t kMostFiles = 256;
  Policy result;
  for (const auto& reference : std::exchange(policy.extends, {})) {
    const Source source = find_source(reference, search);
    if (search.files) search.files->push_back(source.file);
    if (!followed.open.insert(source.origin).second) {
      throw Refusal(concat(quote(source.origin), " extends itself"), "break the cycle");
    }
    search.so_far->bytes += source.text.size();
    if (++search.so_far->files > kMostFiles || search.so_far->bytes > 4 * kLargestInput) {
      throw Refusal("the policy extends more than 256 files or 64 MiB", "merge some of them");
    }
    PolicySearch inner = search;
    inner.folder = source.folder;
    if (is_name(reference)) inner.check_file = nullptr;
    Policy base = read_policy(JsonInput::parse(source.text, printable(source.origin), kMostPaths));
    note_hosts(base.network, source.is_builtin, followed);
    merge(result, follow_extends(std::move(base), inner, followed));
    followed.open.erase(source.origin);
  }
  merge(result, policy);
  return result;
}

}  // namespace

Policy read_policy(const JsonInput& document, std::vector<std::string_view> other_keys) {
  if (const auto version = document.find("version");
      version && version->scalar() != "1" && version->scalar() != "1.0") {
    version->refuse("this Cordon reads version 1 only", "write 1, or upgrade Cordon");
  }
  other_keys.insert(other_keys.begin(),
                    {"$schema", "version", "extends", "workspace", "filesystem", "environment",
                     "network", "limits", "syscalls", "writable_root"});
  check_keys(document, "", std::move(other_keys));
  Policy policy;
  if (const auto extends = document.find("extends")) {
    policy.extends = extends->is_text() ? Strings{extends->text()} : extends->texts();
  }
  find_section(document, "workspace");
  if (const auto network = find_section(document, "network", {"rules", "secrets"})) {
    read_network(*network, policy.network);
  }
  if (const auto files = find_section(document, "filesystem", {"read", "write"})) {
    read_grants(*files, "read", policy.filesystem.read);
    read_grants(*files, "write", policy.filesystem.write);
  }
  if (const auto environment = find_section(document, "environment", {"set", "secrets"})) {
    read_environment(*environment, policy.environment);
  }
  if (const auto limits = document.find("limits")) read_limits(*limits, policy.limits);
  if (const auto syscalls = find_section(document, "syscalls", {"nested"})) {
    if (const auto nested = syscalls->find("nested")) policy.syscalls.nested = nested->boolean();
  }
  if (const auto root = document.find("writable_root")) policy.writable_root = root->boolean();
  read_fields(document, policy);
  return policy;
}

Policy with_extended(Policy policy, PolicySearch search) {
  if (policy.extends.empty()) return policy;
  Extended so_far;
  if (!search.so_far) search.so_far = &so_far;
  Followed followed{.own_hosts = policy.network.allow};
  policy = follow_extends(std::move(policy), search, followed);
  add_builtin_rules(followed, policy.network.rules);
  return policy;
}

}  // namespace cordon
