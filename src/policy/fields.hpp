#pragma once

#include "policy/hosts.hpp"
#include "policy/values.hpp"

namespace cordon {

struct PolicyField {
  std::string_view section, key;  // in a document, where no section means the top level
  std::string_view option;
  // A relative kPath on a command line starts from the current folder.
  enum { kText, kTextOrNumber, kPath } form = kText;
};

// Calls visit(field, parser, that member of each policy) for each field that is one parsed string
// or a list of them. Reading, writing, merging and the options all go by this list. The grants,
// `extends`, `set`, `rules`, both `secrets`, `nested`, `writable_root` and the limits have shapes
// of their own.
template <typename Visit, typename... Policies>
void for_each_field(Visit visit, Policies&... policy) {
  constexpr auto kPath = PolicyField::kPath, kTextOrNumber = PolicyField::kTextOrNumber;
  std::string (*const as_is)(std::string_view) = [](auto text) { return std::string(text); };
  visit({"workspace", "path", "--workspace", kPath}, parse_path, policy.workspace.path...);
  visit({"workspace", "mode", "--workspace-mode"}, parse_workspace_mode, policy.workspace.mode...);
  visit({"workspace", "git", "--git"}, parse_git_access, policy.workspace.git...);
  visit({"workspace", "at", "--workspace-at"}, parse_place_inside, policy.workspace.at...);
  visit({"", "chdir", "--chdir", kPath}, parse_path, policy.chdir...);
  visit({"", "state", "--state"}, parse_state_name, policy.state...);
  visit({"filesystem", "hide", "--hide", kPath}, parse_path, policy.filesystem.hide...);
  visit({"filesystem", "protect", "--protect", kPath}, parse_path, policy.filesystem.protect...);
  visit({"filesystem", "tmpfs", "--tmpfs", kPath}, parse_path, policy.filesystem.tmpfs...);
  visit({"filesystem", "sockets", "--socket", kPath}, parse_path, policy.filesystem.sockets...);
  visit({"filesystem", "devices", "--device", kPath}, parse_path, policy.filesystem.devices...);
  visit({"", "user", "--user", kTextOrNumber}, parse_identity, policy.user...);
  visit({"environment", "pass", "--env"}, parse_variable_name, policy.environment.pass...);
  visit({"network", "mode", "--net"}, parse_network_mode, policy.network.mode...);
  visit({"network", "allow", "--allow"}, parse_allowed_host, policy.network.allow...);
  visit({"network", "allow_private", "--allow-private"}, parse_private_host,
        policy.network.allow_private...);
  visit({"network", "deny", "--deny"}, parse_denied_host, policy.network.deny...);
  visit({"network", "publish", "--publish", kTextOrNumber}, parse_published_port,
        policy.network.publish...);
  visit({"network", "proxy", "--proxy"}, parse_proxy_url, policy.network.proxy...);
  visit({"syscalls", "allow", "--allow-syscall"}, as_is, policy.syscalls.allow...);
  visit({"syscalls", "deny", "--deny-syscall"}, as_is, policy.syscalls.deny...);
  visit({"", "backend", "--backend"}, parse_backend, policy.backend...);
  visit({"", "engine_socket", "--engine-socket", kPath}, parse_path, policy.engine_socket...);
  visit({"", "image", "--image"}, as_is, policy.image...);
}

// A later value adds to a list, and replaces a single value.
inline void add_value(Strings& list, std::string value) { list.push_back(std::move(value)); }
template <typename Value>
void add_value(std::optional<Value>& single, Value value) {
  single = std::move(value);
}

}  // namespace cordon
