#include "policy/hosts.hpp"

#include <charconv>
#include <set>

#include "base/error.hpp"

namespace cordon {
namespace {

constexpr size_t kLongestLabel = 63, kLongestName = 253;

std::optional<uint16_t> parse_port(std::string_view digits) {
  const auto number = parse_unsigned(digits);
  if (!number || *number == 0 || *number > UINT16_MAX) return {};
  return static_cast<uint16_t>(*number);
}

// inet_aton reads 127.1, 2130706433 and 0x7f.1 as addresses.
bool looks_numeric(std::string_view label) {
  return label.starts_with("0x") ? label.find_first_not_of("0123456789abcdef", 2) == kNotFound
                                 : label.find_first_not_of("0123456789") == kNotFound;
}

// Clients such as curl take every subdomain of localhost for the loopback, without a look-up.
bool is_localhost(std::string_view host) {
  return host == "localhost" || host.ends_with(".localhost");
}

AddressScope scope_of_host(std::string_view host) {
  if (is_localhost(host)) return AddressScope::kLoopback;
  const auto address = IpAddress::parse(host);
  return address ? scope_of(*address) : AddressScope::kPublic;
}

std::string_view with_one_loopback(std::string_view host) {
  return is_localhost(host) || host == "127.0.0.1" || host == "::1" ? "localhost" : host;
}

std::string spelling_for_denials(std::string_view host) {
  const auto address = IpAddress::parse(host);
  return std::string(with_one_loopback(address ? unwrapped(*address).text() : std::string(host)));
}

std::string_view without_star(std::string_view host) {
  return host.substr(host.starts_with('*') ? 1 : 0);
}

[[noreturn]] void refuse_entry(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != kNotFound) {
    // Only the host is quoted, since a URL may hold a password.
    std::string_view host = text.substr(scheme + 3);
    host = host.substr(0, host.find_first_of("/?#"));
    throw Refusal("a URL is not a host",
                  concat("write only its host, ", quote(host.substr(host.rfind('@') + 1))));
  }
  const char* fix =
      "write it like example.com, *.example.com, example.com:8080 or [2001:db8::1]:80";
  if (text.find(',') != kNotFound) fix = "give each host by itself";
  if (std::ranges::any_of(text, [](char byte) { return (byte & 0x80) != 0; })) {
    fix = "write an international name in its xn-- form";
  }
  throw Refusal(concat(quote(text), " is not HOST or HOST:PORT"), fix);
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = &text[at] + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[at];
    if (is_escape) at += 2;
  }
  return decoded;
}

std::optional<std::string> canonical_host(std::string_view text) {
  if (const auto address = IpAddress::parse(text)) return address->text();
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.empty() || text.size() > kLongestName) return {};
  std::string name = lowercase(text);
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != kNotFound ||
      name.front() == '.' || name.back() == '.' || name.find("..") != kNotFound) {
    return {};
  }
  const auto labels = split(name, '.');
  for (const auto label : labels) {
    if (label.size() > kLongestLabel) return {};
  }
  if (name.front() == '-' || looks_numeric(labels.back())) return {};
  return name;
}

bool is_loopback_host(std::string_view host) {
  return is_localhost(host) || host == "::1" ||
         (host.starts_with("127.") && IpAddress::parse(host));
}

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  std::string_view host = text;
  std::string_view rest;
  if (text.starts_with('[')) {
    const size_t close = text.find(']');
    if (close == kNotFound || text.find(':') > close) return {};
    host = text.substr(1, close - 1);
    rest = text.substr(close + 1);
  } else if (const size_t colon = text.find(':'); colon != kNotFound && colon == text.rfind(':')) {
    host = text.substr(0, colon);
    rest = text.substr(colon);
  }
  auto canonical = canonical_host(host);
  const auto port = rest.starts_with(':') ? parse_port(rest.substr(1)) : std::nullopt;
  if (!canonical || (!rest.empty() && !port)) return {};
  return Endpoint{std::move(*canonical), port.value_or(0)};
}

std::string Endpoint::text() const {
  const std::string shown = host.find(':') == kNotFound ? host : concat("[", host, "]");
  return port == 0 ? shown : concat(shown, ":", port);
}

HostPattern HostPattern::parse(std::string_view text) {
  text = trim(text);
  if (text == "*") return {"*"};
  if (text.starts_with("*:")) {
    const auto port = parse_port(text.substr(2));
    if (!port) refuse_entry(text);
    return {"*", *port};
  }
  const std::string_view star = text.starts_with("*.") ? "*." : "";
  const auto endpoint = Endpoint::parse(text.substr(star.size()));
  if (!endpoint || (!star.empty() && IpAddress::parse(endpoint->host))) refuse_entry(text);
  if (scope_of_host(endpoint->host) == AddressScope::kNoHost) {
    throw Refusal(concat(quote(text), " is the address of no single host"),
                  "name the host's own address, such as 127.0.0.1");
  }
  return {concat(star, endpoint->host), endpoint->port};
}

bool HostPattern::covers(std::string_view other) const {
  return with_one_loopback(host) == with_one_loopback(other) ||
         (host.starts_with('*') && other.ends_with(without_star(host)));
}

std::string parse_allowed_host(std::string_view text) {
  const HostPattern entry = HostPattern::parse(text);
  if (scope_of_host(entry.host) != AddressScope::kPublic) {
    throw Refusal(concat(quote(entry.text()), " is not a public address"),
                  concat("use --allow-private ", entry.text(), entry.port ? "" : ":PORT"));
  }
  return entry.text();
}

std::string parse_private_host(std::string_view text) {
  const HostPattern entry = HostPattern::parse(text);
  if (entry.host == "*") {
    throw Refusal("'*' stands for public hosts only",
                  "name each private host, or share the whole network with --net host");
  }
  if (entry.port == 0) {
    throw Refusal(concat(quote(entry.text()), " has no port"),
                  concat("write ", entry.text(), ":PORT"));
  }
  return entry.text();
}

std::string parse_denied_host(std::string_view text) { return HostPattern::parse(text).text(); }

Publication publication_of(std::string_view text) {
  text = trim(text);
  const size_t colon = text.find(':');
  const auto host_port = parse_port(text.substr(0, colon));
  const auto port = colon == kNotFound ? host_port : parse_port(text.substr(colon + 1));
  if (!host_port || !port) {
    throw Refusal(concat(quote(text), " is not PORT or HOST_PORT:PORT"),
                  "write it like 3000 or 8080:3000; it appears on the host's loopback only");
  }
  return {*host_port, *port};
}

std::string parse_published_port(std::string_view text) {
  const auto [host_port, port] = publication_of(text);
  return host_port == port ? concat(port) : concat(host_port, ":", port);
}

UpstreamProxy upstream_proxy_of(std::string_view url) {
  url = trim(url);
  if (lowercase(url).starts_with("http://")) url.remove_prefix(7);
  if (url.ends_with('/')) url.remove_suffix(1);
  const size_t at = url.rfind('@');
  auto endpoint = Endpoint::parse(url.substr(at + 1));
  if (!endpoint || url.find("://") != kNotFound) {
    // It is not quoted, since it may hold a password.
    throw Refusal("the proxy is not an http:// URL", "write it like http://proxy.example.com:3128");
  }
  if (endpoint->port == 0) endpoint->port = 80;
  std::string credentials = at == kNotFound ? "" : percent_decoded(url.substr(0, at));
  if (!credentials.empty() && credentials.find(':') == kNotFound) credentials += ':';
  return {*endpoint, credentials};
}

std::string parse_proxy_url(std::string_view text) {
  const std::string login = upstream_proxy_of(text).credentials;
  if (login == "***:" || login.ends_with(":***")) {  // as without_password() leaves it
    throw Refusal("the proxy's password was left out when this policy was printed",
                  "write it in, or print the policy with cordon policy --show-password");
  }
  return std::string(trim(text));
}

bool has_egress(const Policy::Network& network) {
  return !network.allow.empty() || !network.allow_private.empty();
}

void validate_ports(const Policy::Network& network) {
  if (network.publish.empty()) return;
  std::set<uint16_t> forwarded_to_host;
  for (const auto& [host, port] : AllowList(network).fixed_endpoints()) {
    if (is_loopback_host(host)) forwarded_to_host.insert(port);
  }
  std::map<uint16_t, uint16_t> published;
  for (const auto& text : network.publish) {
    const auto [host_port, port] = publication_of(text);
    if (published.emplace(host_port, port).first->second != port) {
      throw Refusal(concat("the host's port ", host_port, " is published twice"),
                    "give each port a host port of its own, as in --publish 8080:3000");
    }
    if (forwarded_to_host.contains(port)) {
      throw Refusal(concat("port ", port, " inside cannot both be published and lead to the host"),
                    "use another port for --publish or for --allow-private");
    }
  }
}

AllowList::AllowList(const Policy::Network& network) {
  for (const auto& entry : network.allow) add(entry, Permit::kPublic);
  for (const auto& entry : network.allow_private) add(entry, Permit::kPrivate);
  for (const auto& entry : network.deny) {
    const auto [host, port] = HostPattern::parse(entry);
    denied_.emplace(without_star(spelling_for_denials(host)), port);
  }
}

void AllowList::add(std::string_view entry, Permit permit) {
  const auto [host, port] = HostPattern::parse(entry);
  const std::string key(is_localhost(host) ? "localhost" : without_star(host));
  Ports& ports = host == "*" ? any_host_ : entries_[key];
  if (port != 0) {
    ports[port] = permit;
  } else {
    ports[80] = ports[443] = permit;
  }
}

AllowList::Ports AllowList::named_ports_of(std::string_view host) const {
  if (is_localhost(host)) host = "localhost";
  Ports ports;
  // No entry for subdomains ends in a number, so none matches the tail of an address.
  for (size_t from = 0; from != kNotFound; from = host.find('.', from + 1)) {
    const auto entry = entries_.find(host.substr(from));
    if (entry == entries_.end()) continue;
    for (const auto& [port, permit] : entry->second) ports[port] = std::max(ports[port], permit);
  }
  return ports;
}

AllowList::Ports AllowList::ports_of(std::string_view host) const {
  Ports ports = named_ports_of(host);
  if (!any_host_.empty() && scope_of_host(host) == AddressScope::kPublic) {
    ports.insert(any_host_.begin(), any_host_.end());
  }
  std::erase_if(ports, [&](const auto& port) {
    return is_denied({std::string(host), port.first});
  });
  return ports;
}

bool AllowList::is_denied(const Endpoint& endpoint) const {
  if (denied_.empty()) return false;
  const auto has = [&](std::string_view key) {
    return denied_.contains({std::string(key), 0}) ||
           denied_.contains({std::string(key), endpoint.port});
  };
  const std::string host = spelling_for_denials(endpoint.host);
  for (size_t from = 0; from != kNotFound; from = host.find('.', from + 1)) {
    if (has(host.substr(from))) return true;
  }
  return has("");
}

bool AllowList::is_named(const Endpoint& endpoint) const {
  return named_ports_of(endpoint.host).contains(endpoint.port);
}

AllowList::Permit AllowList::permit(const Endpoint& endpoint) const {
  return ports_of(endpoint.host)[endpoint.port];
}

std::vector<Endpoint> AllowList::fixed_endpoints() const {
  std::vector<Endpoint> endpoints;
  for (const auto& [host, ports] : entries_) {
    if (host != "localhost" && !IpAddress::parse(host)) continue;
    for (const auto& [port, permit] : ports) endpoints.push_back({host, port});
  }
  return endpoints;
}

bool may_dial(const Endpoint& endpoint, AllowList::Permit permit, const IpAddress& address) {
  const AddressScope scope = scope_of(address);
  if (permit == AllowList::Permit::kNone || scope == AddressScope::kNoHost) return false;
  if (permit == AllowList::Permit::kPublic) return scope == AddressScope::kPublic;
  // Whoever controls a name must not be able to point it at a cloud's credentials.
  return scope != AddressScope::kLinkLocal || endpoint.host == address.text();
}

std::string option_to_allow(const Endpoint& endpoint) {
  const AddressScope scope = scope_of_host(endpoint.host);
  if (scope == AddressScope::kNoHost) return "";
  if (scope != AddressScope::kPublic) return "--allow-private " + shell_quote(endpoint.text());
  const bool usual_port = endpoint.port == 80 || endpoint.port == 443;
  return "--allow " + shell_quote((usual_port ? Endpoint{endpoint.host} : endpoint).text());
}

}  // namespace cordon
