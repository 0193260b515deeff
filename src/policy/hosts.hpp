#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "policy/address.hpp"
#include "policy/policy.hpp"

// The values of the policy's `network`, and what they let through.
namespace cordon {

// A "%" that starts no escape stays as it is.
std::string percent_decoded(std::string_view text);

// Returns a name in lower case without its trailing dot, or an address in its shortest form. Other
// text gives nothing, as does a name that some resolver would read as a number.
std::optional<std::string> canonical_host(std::string_view text);
// Tells whether it is "localhost" or a loopback address.
bool is_loopback_host(std::string_view host);

struct Endpoint {
  std::string host;   // canonical
  uint16_t port = 0;  // 0: none was named

  // Takes HOST, HOST:PORT, [IPV6] or [IPV6]:PORT.
  static std::optional<Endpoint> parse(std::string_view text);
  std::string text() const;
  bool operator==(const Endpoint&) const = default;
};

// The hosts that one entry of a policy stands for.
struct HostPattern {
  std::string host;   // a canonical host, "*.DOMAIN" or "*"
  uint16_t port = 0;  // 0: none was named

  // Throws a Refusal for a bad entry.
  static HostPattern parse(std::string_view text);
  std::string text() const { return Endpoint{host, port}.text(); }
  // `other` may be a pattern too. The names and the usual addresses of the loopback are one host.
  bool covers(std::string_view other) const;
  // A pattern with no port covers every port.
  bool covers(const Endpoint& other) const {
    return (port == 0 || port == other.port) && covers(other.host);
  }
};

struct Publication {
  uint16_t host_port, port;
};

struct UpstreamProxy {
  Endpoint endpoint;
  std::string credentials;  // USER:PASSWORD, decoded, or empty
};

// These throw a Refusal for a bad value. The first four return its canonical form.
std::string parse_allowed_host(std::string_view text);
std::string parse_private_host(std::string_view text);
std::string parse_denied_host(std::string_view text);
std::string parse_published_port(std::string_view text);
std::string parse_proxy_url(std::string_view text);
Publication publication_of(std::string_view text);
UpstreamProxy upstream_proxy_of(std::string_view url);

// Tells whether any host is allowed.
bool has_egress(const Policy::Network& network);
// Refuses ports that are wanted for two things.
void validate_ports(const Policy::Network& network);

// `allow` and `allow_private` less `deny`, ready to be asked. Hosts are canonical.
class AllowList {
 public:
  enum class Permit { kNone, kPublic, kPrivate };
  using Ports = std::map<uint16_t, Permit>;

  explicit AllowList(const Policy::Network& network);

  Ports ports_of(std::string_view host) const;
  Permit permit(const Endpoint& endpoint) const;
  // Tells whether `deny` covers it. With no port, it asks about every port.
  bool is_denied(const Endpoint& endpoint) const;
  // Tells whether an entry other than "*" allows it.
  bool is_named(const Endpoint& endpoint) const;
  bool is_named(std::string_view host) const { return !named_ports_of(host).empty(); }
  // Returns the ports that "*" opens.
  const Ports& ports_of_any_host() const { return any_host_; }
  // Returns the entries that a client reaches without a look-up: addresses, and "localhost".
  std::vector<Endpoint> fixed_endpoints() const;

 private:
  void add(std::string_view entry, Permit permit);
  Ports named_ports_of(std::string_view host) const;

  std::map<std::string, Ports, std::less<>> entries_;  // "*.example.com" is ".example.com"
  Ports any_host_;
  std::set<std::pair<std::string, uint16_t>> denied_;  // with the same keys, and "" for "*"
};

// Tells whether an allowed host may be dialled at this address.
bool may_dial(const Endpoint& endpoint, AllowList::Permit permit, const IpAddress& address);

// Returns the option that would allow it, such as "--allow example.com:8080", or "" if none can.
std::string option_to_allow(const Endpoint& endpoint);

}  // namespace cordon
