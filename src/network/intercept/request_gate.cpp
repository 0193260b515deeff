#include "network/intercept/request_gate.hpp"

#include <array>

#include "base/base64.hpp"
#include "network/proxy/http.hpp"

namespace cordon {
namespace {

constexpr size_t kMostSecretsInRequest = 32, kLongestShownPath = 200;

// These say where a message goes or where it ends.
constexpr std::array<std::string_view, 3> kFramingFields{"host", "content-length",
                                                         "transfer-encoding"};
// Frameworks let these replace the method, the path or the host that a rule has matched.
constexpr std::array<std::string_view, 12> kOverridingFields{
    "x-http-method-override", "x-http-method",   "x-method-override",
    "x-original-method",      "x-original-url",  "x-original-uri",
    "x-rewrite-url",          "x-forwarded-uri", "x-forwarded-prefix",
    "x-forwarded-host",       "x-host",          "forwarded"};

template <size_t Count>
bool is_among(const HttpField& field, const std::array<std::string_view, Count>& names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return field.is(name); });
}

bool is_punctuation(char byte) { return std::isalnum(static_cast<uint8_t>(byte)) == 0; }

bool is_visible(char byte) { return static_cast<uint8_t>(byte) > ' ' && byte != '\x7f'; }

// So does this parameter. PHP reads "." and " " in its name as "_", and ends that at a NUL.
bool overrides_method(std::string_view query) {
  std::string text = lowercase(percent_decoded(query));
  std::ranges::replace(text, ';', '&');
  return std::ranges::any_of(split(text, '&'), [](std::string_view parameter) {
    const std::string_view name =
        parameter.substr(0, parameter.find_first_of(std::string_view("=[\0", 3)));
    return name.size() > 6 && name.ends_with("method") &&
           name.find_first_not_of("_.+ ") == name.size() - 6;
  });
}

// A proxy on the way drops each field that Connection names.
bool drops_framing(const HttpField& connection) {
  return std::ranges::any_of(split(connection.value, ','), [](std::string_view name) {
    return is_among({std::string(trim(name))}, kFramingFields);
  });
}

}  // namespace

bool HttpField::is(std::string_view wanted) const {
  return std::ranges::equal(name, wanted, [](char given, char letter) {
    return given == letter || (given >= 'A' && given <= 'Z' && given + ('a' - 'A') == letter) ||
           (letter == '-' && is_punctuation(given));
  });
}

bool HttpField::has_odd_punctuation() const {
  return std::ranges::any_of(name, [](char byte) { return byte != '-' && is_punctuation(byte); });
}

RequestPolicy::RequestPolicy(const Policy::Network& network,
                             const std::function<std::string(const std::string&)>& value_of)
    : allowed(network) {
  for (const RequestRule& rule : network.rules) {
    rules.push_back({rule, text_of(rule), HostPattern::parse(rule.host),
                     RequestPath::of_rule(rule.path).value()});
  }
  for (const auto& [host, name, from] : network.secrets) {
    secrets.push_back({HostPattern::parse(host), name, value_of(from)});
  }
}

RequestGate::RequestGate(const RequestPolicy& policy, RequestLog& log, Endpoint target,
                         bool is_confidential)
    : log_(log), target_(std::move(target)), is_confidential_(is_confidential) {
  for (const auto& rule : policy.rules) {
    if (rule.host.covers(target_)) rules_.push_back(&rule);
    if (rule.host.covers(target_.host) && restricts_port(rule.host, target_.port)) {
      is_restricted_ = true;
    }
  }
  Strings values;
  for (const auto& [host, name, value] : policy.secrets) {
    if (value.empty() || !is_secret_for(host, target_, policy.allowed)) continue;
    values_[placeholder_for(name)] = value;
    values.push_back(value);
  }
  if (!values.empty()) spellings_ = std::make_shared<SecretSpellings>(values);
}

std::optional<std::string> RequestGate::admit(HttpRequest& request) {
  if (const auto what = ambiguity_of(request); !what.empty()) return deny(what);
  const RequestPolicy::Rule* matched = nullptr;
  if (is_restricted_) {
    const auto path = std::string_view(request.target).substr(0, request.target.find('?'));
    const auto read = RequestPath::of_request(path);
    if (!read) return deny("a request whose path could be read in two ways");
    const auto rule = std::ranges::find_if(rules_, [&](const auto* one) {
      return has_method(one->given, request.method) && one->path.matches(*read);
    });
    if (rule == rules_.end()) return deny_unmatched(request.method, path);
    matched = *rule;
  }
  size_t secrets = 0;
  if (has_secrets()) {
    // A compressed reply could not be searched.
    std::erase_if(request.fields, [](const HttpField& field) {
      return field.is("accept-encoding") || field.is("grpc-accept-encoding") ||
             field.is("sec-websocket-extensions");
    });
    for (HttpField& field : request.fields) {
      if (is_among(field, kFramingFields)) continue;
      secrets += put_secrets_in(field, kMostSecretsInRequest - secrets);
    }
    request.fields.push_back({"accept-encoding", "identity"});
  }
  log_.count(host_, matched ? matched->text : "",
             {.allowed = 1, .with_secret = secrets > 0 ? 1U : 0U});
  return {};
}

std::string_view RequestGate::ambiguity_of(const HttpRequest& request) const {
  const auto& [method, target, hosts, fields, announces_body] = request;
  if (method.empty() || !std::ranges::all_of(method, is_token_character) ||
      lowercase(method) == "connect" || !std::ranges::all_of(target, is_visible) ||
      !(target.starts_with('/') || target == "*") || contains(target, '#')) {
    return "a malformed HTTP request";
  }
  if (hosts.empty() || !std::ranges::all_of(hosts, [&](auto& one) { return is_own_host(one); })) {
    return "a request that names another host, or none,";
  }
  for (const HttpField& field : fields) {
    if ((is_among(field, kFramingFields) && field.has_odd_punctuation()) ||
        (field.is("connection") && drops_framing(field)) ||
        (field.is("expect") && lowercase(field.value) != "100-continue")) {
      return "a request whose end could be read in two ways";
    }
    if (is_restricted_ && is_among(field, kOverridingFields)) {
      return "a request with a header that overrides its method, path or host";
    }
  }
  if (const size_t query = target.find('?');
      is_restricted_ && query != kNotFound && overrides_method(target.substr(query + 1))) {
    return "a request with a parameter that overrides its method";
  }
  return announces_body && !admits_body(method) ? "a GET or HEAD request with a body" : "";
}

bool RequestGate::is_own_host(std::string_view text) const {
  const auto named = Endpoint::parse(text);
  return named && (named->port == 0 || named->port == target_.port) &&
         HostPattern{target_.host}.covers(named->host);
}

bool RequestGate::admits_trailer(const HttpField& field) const {
  return !is_among(field, kFramingFields) && !is_among(field, kOverridingFields);
}

// Some servers leave such a body unread, and then take it for the next request.
bool RequestGate::admits_body(std::string_view method) const {
  return !is_restricted_ || (method != "GET" && method != "HEAD");
}

std::string RequestGate::deny(std::string_view what) {
  std::string message = concat("denied ", what, " to ", host_);
  log_.deny(host_, message, "");
  return message;
}

std::string RequestGate::deny_unmatched(std::string_view method, std::string_view path) {
  std::string shown;
  for (const char& byte : path) {
    const bool is_plain = byte != '*' && static_cast<uint8_t>(byte) < 0x80;
    shown += is_plain ? std::string(1, byte) : "%" + hex({&byte, 1});
    if (shown.size() > kLongestShownPath) break;
  }
  if (shown.size() > kLongestShownPath) shown = shown.substr(0, shown.rfind('/') + 1) + "*";
  const std::string rule = concat(method.substr(0, 32), " ", host_, shown);
  std::string message =
      concat("denied ", rule, ", which matches no rule; allow it with --rule ", shell_quote(rule));
  log_.deny(host_, message, rule);
  return message;
}

std::string RequestGate::fail(std::string_view what) {
  std::string message = concat(host_, " sent ", what);
  log_.tell(message);
  return message;
}

bool RequestGate::can_scrub(const HttpField& field) const {
  return !has_secrets() || !(field.is("content-encoding") || field.is("grpc-encoding")) ||
         field.value.empty() || lowercase(field.value) == "identity";
}

void RequestGate::mask(std::string& text) const {
  if (spellings_) spellings_->mask(text);
}

size_t RequestGate::put_secrets_in(std::string& text, size_t most) const {
  size_t count = 0;
  for (const auto& [placeholder, value] : values_) {
    for (size_t at = 0; count < most && (at = text.find(placeholder, at)) != kNotFound; ++count) {
      if (!is_confidential_) {
        log_.tell(concat("a request to ", host_, " kept a secret's placeholder, since it was sent ",
                         "without TLS; use https://"));
        return 0;
      }
      text.replace(at, placeholder.size(), value);
      at += value.size();
    }
  }
  return count;
}

size_t RequestGate::put_secrets_in(HttpField& field, size_t most) const {
  constexpr std::string_view kBasic = "basic ";
  size_t count = put_secrets_in(field.value, most);
  if (count == 0 && field.is("authorization") &&
      lowercase(field.value.substr(0, kBasic.size())) == kBasic) {
    auto login = from_base64(trim(std::string_view(field.value).substr(kBasic.size())));
    count = login ? put_secrets_in(*login, most) : 0;
    if (login && count > 0) field.value = basic_authorization(*login);
  }
  field.has_secret = count > 0;
  return count;
}

}  // namespace cordon
