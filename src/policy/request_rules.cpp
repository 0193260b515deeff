#include "policy/request_rules.hpp"

#include <charconv>
#include <set>

#include "base/error.hpp"

namespace cordon {
namespace {

constexpr size_t kLongestRulePath = 2048;

// In a RequestPath, control characters stand for what servers read in different ways.
constexpr std::string_view kUnsure = "\1\2\3\4\5\6\7";
constexpr std::string_view kUnsureWhenEscaped = "/%?#;";  // the first five of kUnsure
constexpr char kSemicolon = '\6', kSecondSlash = '\7', kWildcard = '\10';

std::optional<char> escaped_byte_at(std::string_view text, size_t at) {
  uint8_t byte = 0;
  if (text[at] != '%' || at + 2 >= text.size()) return {};
  const char* digits = &text[at + 1];
  if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return {};
  return static_cast<char>(byte);
}

// A chain of proxies may decode a path once each.
std::string fully_decoded(std::string_view path) {
  std::string text;
  for (const char byte : path) {
    text += byte;
    while (text.size() >= 3) {
      const auto decoded = escaped_byte_at(text, text.size() - 3);
      if (!decoded) break;
      text.resize(text.size() - 2);
      text.back() = *decoded;
    }
  }
  return text;
}

bool is_plain_utf8(std::string_view text) {
  for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    length = utf8_length(text);
    if (length == 0 || static_cast<uint8_t>(text[0]) < ' ' || text[0] == '\x7f') return false;
  }
  return true;
}

bool may_lead_elsewhere(std::string_view path) {
  const std::string text = fully_decoded(path);
  if (!is_plain_utf8(text) || text.starts_with("//") || text.find('\\') != kNotFound) return true;
  return std::ranges::any_of(split(text, '/'), [](std::string_view segment) {
    // Tomcat drops a segment's parameters, and Windows its trailing spaces.
    segment = segment.substr(0, segment.find_first_of(";?#"));
    return segment.find('.') != kNotFound && segment.find_first_not_of(". +") == kNotFound;
  });
}

bool is_web_port(uint16_t port) { return port == 80 || port == 443; }

// Returns each allowed host or pattern, once for each of its ports.
std::vector<HostPattern> grants_of(const Policy::Network& network) {
  std::vector<HostPattern> grants;
  for (const Strings* list : {&network.allow, &network.allow_private}) {
    for (const auto& entry : *list) {
      const HostPattern grant = HostPattern::parse(entry);
      if (grant.port == 0) grants.push_back({grant.host, 80});
      grants.push_back({grant.host, grant.port == 0 ? uint16_t{443} : grant.port});
    }
  }
  return grants;
}

// Returns the hosts that two patterns share. If they share any, one of them covers the other.
const HostPattern* narrower_of(const HostPattern& one, const HostPattern& other) {
  if (one.covers(other.host)) return &other;
  return other.covers(one.host) ? &one : nullptr;
}

struct ParsedRule {
  const RequestRule& rule;
  HostPattern host;
  RequestPath path;
};

std::vector<ParsedRule> parsed_rules(const Policy::Network& network) {
  std::vector<ParsedRule> rules;
  rules.reserve(network.rules.size());
  for (const RequestRule& rule : network.rules) {
    rules.push_back({rule, HostPattern::parse(rule.host), RequestPath::of_rule(rule.path).value()});
  }
  return rules;
}

bool is_within_rules(const ParsedRule& asked, const Endpoint& where,
                     const std::vector<ParsedRule>& most) {
  return std::ranges::all_of(asked.rule.methods, [&](const std::string& method) {
    return std::ranges::any_of(most, [&](const ParsedRule& bound) {
      return bound.host.covers(where) && has_method(bound.rule, method) &&
             bound.path.matches(asked.path);
    });
  });
}

}  // namespace

std::string parse_method(std::string_view text) {
  std::string method(trim(text));
  for (char& letter : method) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  const bool is_word = !method.empty() && method.size() <= 32 &&
                       method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == kNotFound;
  if (method != "*" && (!is_word || method == "CONNECT")) {
    throw Refusal(concat(quote(text), " is not a method that a rule can allow"),
                  "write one such as GET or POST, or * for any");
  }
  return method;
}

std::string parse_rule_path(std::string_view text) {
  if (text.find_first_of("?#") != kNotFound) {
    // It is not quoted, since a query may hold a token.
    throw Refusal("a rule is matched against the path alone", "leave out the ? or # and the rest");
  }
  if (text.size() > kLongestRulePath || !RequestPath::of_rule(text)) {
    throw Refusal(concat(quote(text), " is not a path that a rule can allow"),
                  "start it with one /, and use up to 2,048 characters, with no space, backslash, "
                  "'.' or '..'");
  }
  return std::string(text);
}

std::string parse_inspected_host(std::string_view text) {
  const HostPattern pattern = HostPattern::parse(text);
  if (pattern.host == "*") {
    throw Refusal("the relay reads requests only for hosts that are named",
                  "write a host such as example.com or *.example.com");
  }
  return pattern.text();
}

std::string parse_host_secret_name(std::string_view text) {
  if (text.empty() ||
      lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != kNotFound) {
    // It is not quoted: it may be the secret itself.
    throw Refusal("a secret is named by its variable, in letters, digits and '_'",
                  "name the variable that holds the secret, not its value");
  }
  return std::string(text);
}

RequestRule parse_request_rule(std::string_view text) {
  text = trim(text);
  const size_t slash = text.find('/');
  const size_t space = text.find_last_of(" \t", slash);
  if (slash == kNotFound || space == kNotFound || text.substr(slash - 1).starts_with("://")) {
    throw Refusal("a rule is METHOD[,METHOD] HOST[:PORT]/PATH",
                  "write it in quotes, with no https://, like 'GET,HEAD example.com/*'");
  }
  RequestRule rule{.host = parse_inspected_host(text.substr(space + 1, slash - space - 1)),
                   .path = parse_rule_path(text.substr(slash))};
  for (const auto method : split(text.substr(0, space), ',')) {
    rule.methods.push_back(parse_method(method));
  }
  if (rule.methods.empty()) parse_method(text.substr(0, space));
  return rule;
}

std::string text_of(const RequestRule& rule) {
  return concat(join(rule.methods, ","), " ", rule.host, rule.path);
}

std::string placeholder_for(std::string_view name) {
  return concat("cordon-", name, "-placeholder");
}

std::optional<RequestPath> RequestPath::of_request(std::string_view path) {
  return parse(path, /*is_rule=*/false);
}

std::optional<RequestPath> RequestPath::of_rule(std::string_view pattern) {
  return parse(pattern, /*is_rule=*/true);
}

std::optional<RequestPath> RequestPath::parse(std::string_view path, bool is_rule) {
  if (!path.starts_with('/') || path.find_first_of(" ?#") != kNotFound) return {};
  if (may_lead_elsewhere(path)) return {};
  std::string text;
  for (size_t at = 0; at < path.size(); ++at) {
    char byte = path[at];
    if (byte == '%') {
      const auto decoded = escaped_byte_at(path, at);
      if (!decoded) return {};
      const size_t unsure = kUnsureWhenEscaped.find(*decoded);
      byte = unsure == kNotFound ? *decoded : kUnsure[unsure];
      at += 2;
    } else if (byte == ';') {
      byte = kSemicolon;
    } else if (byte == '/' && at > 0 && path[at - 1] == '/') {
      byte = kSecondSlash;
    } else if (byte == '*' && is_rule) {
      byte = kWildcard;
    }
    text += byte;
  }
  return RequestPath(std::move(text));
}

bool RequestPath::matches(const RequestPath& path) const {
  std::string_view pattern = text_, rest = path.text_;
  size_t wildcard = pattern.find(kWildcard);
  if (wildcard == kNotFound) return pattern == rest;
  if (!rest.starts_with(pattern.substr(0, wildcard))) return false;
  rest.remove_prefix(wildcard);
  for (pattern.remove_prefix(wildcard + 1); !pattern.empty(); pattern.remove_prefix(wildcard + 1)) {
    wildcard = pattern.find(kWildcard);
    const std::string_view piece = pattern.substr(0, wildcard);
    const bool is_last = wildcard == kNotFound;
    if (is_last && !rest.ends_with(piece)) return false;
    const size_t found = is_last ? rest.size() - piece.size() : rest.find(piece);
    if (found == kNotFound || rest.substr(0, found).find_first_of(kUnsure) != kNotFound) {
      return false;
    }
    if (is_last) break;
    rest.remove_prefix(found + piece.size());
  }
  return true;
}

bool has_method(const RequestRule& rule, std::string_view method) {
  return contains(rule.methods, method) || contains(rule.methods, "*");
}

bool restricts_port(const HostPattern& rule_host, uint16_t port) {
  return rule_host.port == 0 || rule_host.port == port ||
         (is_web_port(rule_host.port) && is_web_port(port));
}

bool is_secret_for(const HostPattern& secret_host, const Endpoint& endpoint,
                   const AllowList& allowed) {
  if (!secret_host.covers(endpoint)) return false;
  if (secret_host.port != 0 || is_web_port(endpoint.port)) return true;
  // Beside the web's ports, another is likely to carry something else, such as SSH.
  const AllowList::Ports ports = allowed.ports_of(endpoint.host);
  return !ports.contains(80) && !ports.contains(443);
}

void validate_host_secrets(const Policy& policy) {
  const auto& [pass, set, secrets] = policy.environment;
  if (policy.network.secrets.empty()) return;
  std::set<std::string_view> passed(pass.begin(), pass.end());
  for (const auto& secret : secrets) passed.insert(secret.second);
  std::map<std::string_view, std::string_view> sources;
  for (const auto& [host, name, from] : policy.network.secrets) {
    if (passed.contains(from)) {
      throw Refusal(concat("--secret-for keeps ", quote(from),
                           " out of the sandbox, but --env or --secret passes it in"),
                    "drop one of them");
    }
    if (contains(pass, name) || set.contains(name) || secrets.contains(name) ||
        sources.emplace(name, from).first->second != from) {
      throw Refusal(concat("--secret-for sets ", quote(name), ", which is given another value too"),
                    "drop one of them, or use another name");
    }
  }
}

void require_allowed_hosts(const Policy::Network& network) {
  if (!inspects_requests(network)) return;
  const std::vector<HostPattern> grants = grants_of(network);
  const auto require = [&](std::string_view option, const std::string& host) {
    const HostPattern named = HostPattern::parse(host);
    const bool is_allowed = std::ranges::any_of(grants, [&](const HostPattern& grant) {
      return (named.port == 0 || named.port == grant.port) && narrower_of(named, grant);
    });
    if (is_allowed) return;
    const std::string fix = option_to_allow({named.host, named.port});
    const bool lacks_port = named.port == 0 && fix.starts_with("--allow-private");
    throw Refusal(concat(option, " names ", quote(host), ", which is not an allowed host"),
                  concat("correct the name, or add ", fix, lacks_port ? ":PORT" : ""));
  };
  for (const RequestRule& rule : network.rules) require("--rule", rule.host);
  for (const HostSecret& secret : network.secrets) require("--secret-for", secret.host);
}

bool is_secret_within(const HostSecret& secret, const Policy::Network& asked,
                      const Policy::Network& most) {
  const HostPattern host = HostPattern::parse(secret.host);
  std::vector<HostPattern> bounds;
  for (const HostSecret& bound : most.secrets) {
    if (bound.from == secret.from) bounds.push_back(HostPattern::parse(bound.host));
  }
  const AllowList allowed(asked), allowed_at_most(most);
  const auto is_within = [&](const HostPattern& grant) {
    const HostPattern* shared = narrower_of(host, grant);
    if (!shared) return true;
    const Endpoint target{shared->host, grant.port};
    return !is_secret_for(host, target, allowed) ||
           std::ranges::any_of(bounds, [&](const HostPattern& bound) {
             return is_secret_for(bound, target, allowed_at_most);
           });
  };
  return std::ranges::any_of(bounds, [&](const auto& bound) { return bound.covers(host.host); }) &&
         std::ranges::all_of(grants_of(asked), is_within);
}

std::string first_beyond_rules(const Policy::Network& asked, const Policy::Network& most) {
  if (most.rules.empty()) return "";
  if (asked.mode == NetworkMode::kHost) return "--net 'host'";
  const auto bounds = parsed_rules(most), rules = parsed_rules(asked);
  const AllowList allowed(asked);
  for (const HostPattern& grant : grants_of(asked)) {
    std::set<std::string_view> restricted;  // the hosts of this grant that `most` has rules for
    for (const ParsedRule& bound : bounds) {
      const HostPattern* shared = narrower_of(grant, bound.host);
      if (shared && restricts_port(bound.host, grant.port)) restricted.insert(shared->host);
    }
    for (const auto host : restricted) {
      const HostPattern scope{std::string(host), grant.port};
      if (allowed.is_denied({scope.host, scope.port})) continue;
      bool has_rule = false;
      for (const ParsedRule& rule : rules) {
        has_rule = has_rule || (rule.host.covers(host) && restricts_port(rule.host, scope.port));
        const HostPattern* shared = narrower_of(scope, rule.host);
        if (!shared || (rule.host.port != 0 && rule.host.port != scope.port)) continue;
        if (!is_within_rules(rule, {shared->host, scope.port}, bounds)) {
          return "--rule " + quote(text_of(rule.rule));
        }
      }
      if (!has_rule) return concat("allowing ", quote(scope.text()), " with no --rule");
    }
  }
  return "";
}

}  // namespace cordon
