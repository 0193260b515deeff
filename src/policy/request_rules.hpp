#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/hosts.hpp"

// The policy's `network.rules` and `network.secrets`, which make the relay read a host's requests.
namespace cordon {

// These throw a Refusal for a bad value.
RequestRule parse_request_rule(std::string_view text);  // METHOD[,METHOD] HOST[:PORT]/PATH
std::string parse_method(std::string_view text);
std::string parse_rule_path(std::string_view text);
// Takes the host of a rule or of a secret.
std::string parse_inspected_host(std::string_view text);
std::string parse_host_secret_name(std::string_view text);

std::string text_of(const RequestRule& rule);
// Returns what the command finds in a secret's variable. No placeholder is a part of another.
std::string placeholder_for(std::string_view name);

// A request's path, or a rule's, with its percent escapes decoded.
class RequestPath {
 public:
  // Each of these returns nothing for a path that a server might resolve to some other place, such
  // as one with a ".." in any spelling. The path has no query.
  static std::optional<RequestPath> of_request(std::string_view path);
  static std::optional<RequestPath> of_rule(std::string_view pattern);

  // Servers disagree on what %2F, ";" and "//" mean, so only a final `*` matches those. Given
  // another rule's path, it tells whether this one matches all that the other does.
  bool matches(const RequestPath& path) const;

 private:
  explicit RequestPath(std::string text) : text_(std::move(text)) {}
  static std::optional<RequestPath> parse(std::string_view path, bool is_rule);

  std::string text_;
};

bool has_method(const RequestRule& rule, std::string_view method);
// Tells whether a rule with this host leaves only matching requests to `port`. Ports 80 and 443
// serve the same site, so a rule for one of them closes the other.
bool restricts_port(const HostPattern& rule_host, uint16_t port);
// Tells whether a secret with this host is for the endpoint, which is allowed.
bool is_secret_for(const HostPattern& secret_host, const Endpoint& endpoint,
                   const AllowList& allowed);

inline bool inspects_requests(const Policy::Network& network) {
  return !network.rules.empty() || !network.secrets.empty();
}

// Refuses a secret whose value the policy would also put inside the sandbox.
void validate_host_secrets(const Policy& policy);
// Refuses a rule or a secret for a host that is not allowed. A misspelt rule would restrict
// nothing.
void require_allowed_hosts(const Policy::Network& network);

// Tells whether `most` has this secret of `asked` for each host and port that it would go to.
bool is_secret_within(const HostSecret& secret, const Policy::Network& asked,
                      const Policy::Network& most);

// Returns an option of `asked` that lets through a request which the rules of `most` do not, or "".
std::string first_beyond_rules(const Policy::Network& asked, const Policy::Network& most);

}  // namespace cordon
