#pragma once

#include <functional>
#include <map>

#include "network/intercept/reply_scrubber.hpp"
#include "network/intercept/request_log.hpp"
#include "policy/request_rules.hpp"

namespace cordon {

struct HttpField {
  std::string name, value;
  bool has_secret = false;

  // `wanted` is in lower case. Servers that follow CGI take any punctuation for "-".
  bool is(std::string_view wanted) const;
  bool has_odd_punctuation() const;
};
using HttpFields = std::vector<HttpField>;

// The head of a request, in either version of HTTP.
struct HttpRequest {
  std::string method, target;  // the target is a path and any query
  Strings hosts;               // each place where the request names its host
  HttpFields fields;
  bool announces_body = false;
};

// A run's rules and secrets, ready to be asked.
struct RequestPolicy {
  struct Rule {
    RequestRule given;
    std::string text;
    HostPattern host;
    RequestPath path;
  };
  struct Secret {
    HostPattern host;
    std::string name, value;
  };

  RequestPolicy(const Policy::Network& network,
                const std::function<std::string(const std::string& variable)>& value_of);

  AllowList allowed;
  std::vector<Rule> rules;
  std::vector<Secret> secrets;
};

// Decides the requests of one connection, puts secrets into them, and logs them.
class RequestGate {
 public:
  // Secrets are sent only if the connection `is_confidential`.
  RequestGate(const RequestPolicy& policy, RequestLog& log, Endpoint target, bool is_confidential);

  // Returns why it is denied, or else makes it ready to be sent.
  std::optional<std::string> admit(HttpRequest& request);
  // Logs and returns the words for something that could not be read as one request.
  std::string deny(std::string_view what);
  // Logs and returns the words for a reply that cannot be passed on.
  std::string fail(std::string_view what);

  bool is_restricted() const { return is_restricted_; }
  bool admits_trailer(const HttpField& field) const;
  bool admits_body(std::string_view method) const;
  // Tells whether a body with this field in its head can be searched for secrets.
  bool can_scrub(const HttpField& field) const;
  void mask(std::string& text) const;
  ReplyScrubber make_scrubber() const { return ReplyScrubber(spellings_); }
  bool has_secrets() const { return spellings_ != nullptr; }

 private:
  std::string_view ambiguity_of(const HttpRequest& request) const;
  bool is_own_host(std::string_view text) const;
  std::string deny_unmatched(std::string_view method, std::string_view path);
  size_t put_secrets_in(std::string& text, size_t most) const;
  size_t put_secrets_in(HttpField& field, size_t most) const;

  RequestLog& log_;
  const Endpoint target_;
  const std::string host_ = target_.text();
  const bool is_confidential_;
  bool is_restricted_ = false;
  std::vector<const RequestPolicy::Rule*> rules_;
  std::map<std::string, std::string_view, std::less<>> values_;  // by placeholder
  std::shared_ptr<const SecretSpellings> spellings_;
};

}  // namespace cordon
