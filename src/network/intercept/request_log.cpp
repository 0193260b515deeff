#include "network/intercept/request_log.hpp"

#include <utility>

namespace cordon {

constexpr size_t kMostCounts = 20'000, kMostTold = 200;

void RequestLog::count(const std::string& host, const std::string& rule, const RequestCount& more) {
  RequestCounts::key_type key{host, rule};
  if (unsent_.size() >= kMostCounts && !unsent_.contains(key)) {
    journal_.note({RelayEvent::kLost, "", "the network log is full, and lacks later requests"});
    return;
  }
  unsent_[std::move(key)] += more;
  has_news_ = true;
}

void RequestLog::deny(const std::string& host, const std::string& message,
                      const std::string& wanted_rule) {
  journal_.note({RelayEvent::kDenied, host});
  count(host, "", {.denied = 1});
  if (wanted_rule.empty()) return tell(message);
  if (told_ < kMostTold && journal_.note({RelayEvent::kWantedRule, wanted_rule, message})) ++told_;
}

void RequestLog::tell(const std::string& message) {
  if (told_ < kMostTold && journal_.note({RelayEvent::kTrouble, "", message})) ++told_;
}

void RequestLog::note_distrust(const std::string& host, bool is_certain) {
  if (!is_certain) {
    if (hung_up_.size() < kMostTold) hung_up_.insert(host);
    has_news_ = true;
    return;
  }
  tell(concat(
      "a client of ", host, " did not accept the certificate that Cordon shows in order to ",
      "apply a rule or a secret; it may pin its certificates or have a trust store of its ",
      "own: have it trust $SSL_CERT_FILE, or allow the host with no --rule or --secret-for"));
}

void RequestLog::flush() {
  // Clients also open spare connections, so only a host with no request at all is reported.
  for (const std::string& host : std::exchange(hung_up_, {})) {
    const auto first = unsent_.lower_bound({host, ""});
    if (first == unsent_.end() || first->first.first != host) note_distrust(host, true);
  }
  for (auto& [key, count] : unsent_) {
    if (count.allowed + count.denied == 0) continue;
    journal_.send({RelayEvent::kCounted, concat(key.first, " ", key.second),
                   concat(count.allowed, " ", count.denied, " ", count.with_secret)});
    count = {};
  }
  has_news_ = false;
}

}  // namespace cordon
