#include "policy/read.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/hosts.hpp"
#include "policy/options.hpp"
#include "policy/sources.hpp"
#include "policy/tables.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

std::string as_is(std::string_view text) { return std::string(text); }

template <typename Value, typename Parse>
void read_one(const JsonInput& object, std::string_view key, std::optional<Value>& into,
              Parse parse) {
  if (const auto input = object.find(key)) into = input->parsed(input->text(), parse);
}

void read_list(const JsonInput& object, std::string_view key, Strings& into,
               std::string (*parse)(std::string_view)) {
  const auto list = object.find(key);
  if (!list) return;
  for (const auto& item : list->items()) into.push_back(item.parsed(item.text(), parse));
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

void read_workspace(const JsonInput& input, Policy::Workspace& workspace) {
  input.allow_keys({"path", "mode", "git"});
  read_one(input, "path", workspace.path, parse_path);
  read_one(input, "mode", workspace.mode, parse_workspace_mode);
  read_one(input, "git", workspace.git, parse_git_access);
}

void read_filesystem(const JsonInput& input, Policy::Filesystem& files) {
  input.allow_keys({"read", "write", "hide", "protect", "tmpfs", "sockets", "devices"});
  read_grants(input, "read", files.read);
  read_grants(input, "write", files.write);
  for (const auto& list : kPathLists) read_list(input, list.key, files.*list.member, parse_path);
}

void read_environment(const JsonInput& input, Policy::Environment& environment) {
  input.allow_keys({"pass", "set", "secrets"});
  read_list(input, "pass", environment.pass, parse_variable_name);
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
  input.allow_keys({"mode", "allow", "allow_private", "publish", "proxy"});
  read_one(input, "mode", network.mode, parse_network_mode);
  read_list(input, "allow", network.allow, parse_allowed_host);
  read_list(input, "allow_private", network.allow_private, parse_private_host);
  if (const auto publish = input.find("publish")) {
    for (const auto& item : publish->items()) {
      network.publish.push_back(item.parsed(item.scalar(), parse_published_port));
    }
  }
  read_one(input, "proxy", network.proxy, parse_proxy_url);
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

void read_syscalls(const JsonInput& input, Policy::Syscalls& syscalls) {
  input.allow_keys({"allow", "deny", "nested"});
  read_list(input, "allow", syscalls.allow, as_is);
  read_list(input, "deny", syscalls.deny, as_is);
  if (const auto nested = input.find("nested")) syscalls.nested = nested->boolean();
}

struct Source {
  std::string origin, text, folder;
  std::string file;  // for a built-in policy, the one that would take its place
};

// A name never falls back to a file in the current folder, which may be the untrusted workspace.
bool is_name(const std::string& reference) {
  return reference.find('/') == std::string::npos && !lowercase(reference).ends_with(".json") &&
         !reference.ends_with(".jsonc");
}

Source find_source(const std::string& reference, const PolicySearch& search, const FileVet& vet) {
  std::string path;
  if (is_name(reference)) {
    path = join_path(search.named, reference + ".json");
    if (!path_exists(path)) {
      Strings names;
      for (const auto& [name, text] : tables::builtin_policies()) {
        if (name == reference)
          return {concat("policy ", name), std::string(text), search.folder, path};
        names.emplace_back(name);
      }
      throw Refusal(concat("there is no policy named ", quote(reference)),
                    concat("for a file write ./", reference, "; or save one as ", path,
                           "; or use a built-in one: ", join(names, ", ")));
    }
  } else {
    path = is_from_home(reference) ? absolute_path(reference, "", search.home)
                                   : path_from(search.folder, reference);
    if (vet) vet(path);
  }
  return {path, read_input(path), std::string(parent_path(path)), path};
}

class Extender {
 public:
  explicit Extender(const PolicySearch& search) : so_far_(search.so_far ? *search.so_far : own_) {}

  Policy expand(Policy policy, const PolicySearch& search, Strings& files,
                const FileVet& vet = {}) {
    Policy result;
    for (const auto& reference : std::exchange(policy.extends, {})) {
      const Source source = find_source(reference, search, vet);
      files.push_back(source.file);
      if (!open_.insert(source.origin).second) {
        throw Refusal(concat(quote(source.origin), " extends itself"), "break the cycle");
      }
      so_far_.bytes += source.text.size();
      if (++so_far_.files > kMostFiles || so_far_.bytes > 4 * kLargestInput) {
        throw Refusal("the policy extends more than 256 files or 64 MiB", "merge some of them");
      }
      Policy base =
          read_policy(JsonInput::parse(source.text, printable(source.origin), kMostPaths));
      merge(result, expand(std::move(base), {source.folder, search.home, search.named}, files,
                           is_name(reference) ? FileVet() : vet));
      open_.erase(source.origin);
    }
    merge(result, policy);
    return result;
  }

 private:
  static constexpr size_t kMostFiles = 256;
  std::set<std::string> open_;
  Extended own_;
  Extended& so_far_;
};

}  // namespace

Policy read_policy(const JsonInput& document, std::vector<std::string_view> other_keys) {
  if (const auto version = document.find("version");
      version && version->scalar() != "1" && version->scalar() != "1.0") {
    version->refuse("this Cordon reads version 1 only", "write 1, or upgrade Cordon");
  }
  other_keys.insert(
      other_keys.begin(),
      {"$schema", "version", "extends", "workspace", "chdir", "state", "filesystem", "user",
       "environment", "network", "limits", "syscalls", "backend", "engine_socket", "image"});
  document.allow_keys(other_keys);
  Policy policy;
  if (const auto extends = document.find("extends")) {
    policy.extends = extends->is_text() ? Strings{extends->text()} : extends->texts();
  }
  if (const auto input = document.find("workspace")) read_workspace(*input, policy.workspace);
  read_one(document, "chdir", policy.chdir, parse_path);
  read_one(document, "state", policy.state, parse_state_name);
  if (const auto input = document.find("filesystem")) read_filesystem(*input, policy.filesystem);
  if (const auto user = document.find("user")) {
    policy.user = user->parsed(user->scalar(), parse_identity);
  }
  if (const auto input = document.find("environment")) read_environment(*input, policy.environment);
  if (const auto input = document.find("network")) read_network(*input, policy.network);
  if (const auto input = document.find("limits")) read_limits(*input, policy.limits);
  if (const auto input = document.find("syscalls")) read_syscalls(*input, policy.syscalls);
  read_one(document, "backend", policy.backend, parse_backend);
  read_one(document, "engine_socket", policy.engine_socket, parse_path);
  read_one(document, "image", policy.image, as_is);
  return policy;
}

Policy with_extended(Policy policy, const PolicySearch& search) {
  Strings files;
  return with_extended(std::move(policy), search, files);
}

Policy with_extended(Policy policy, const PolicySearch& search, Strings& files) {
  if (policy.extends.empty()) return policy;
  return Extender(search).expand(std::move(policy), search, files);
}

Policy with_vetted(Policy policy, const PolicySearch& search, const FileVet& vet) {
  Strings files;
  return Extender(search).expand(std::move(policy), search, files, vet);
}

}  // namespace cordon
