#include "network/proxy/handover.hpp"

#include <array>

#include "policy/request_rules.hpp"

namespace cordon {

bool Handover::send(int channel) const {
  const std::string bytes =
      concat(is_private ? "1" : "0", is_proxy ? "1" : "0", target.text(), "\n", already_read);
  return bytes.size() <= kLargest &&
         send_message(channel, bytes, std::array{client.get(), server.get()});
}

Handover Handover::from(Message message) {
  const std::string& bytes = message.bytes;
  const size_t end = bytes.find('\n');
  return {std::move(message.descriptors.at(0)),
          std::move(message.descriptors.at(1)),
          Endpoint::parse(bytes.substr(2, end - 2)).value(),
          bytes.at(0) == '1',
          bytes.at(1) == '1',
          bytes.substr(end + 1)};
}

InspectedHosts::InspectedHosts(const Policy::Network& network) {
  for (const auto& rule : network.rules) with_rules_.push_back(HostPattern::parse(rule.host));
  for (const auto& one : network.secrets) with_secrets_.push_back(HostPattern::parse(one.host));
}

bool InspectedHosts::contains(const Endpoint& endpoint, const AllowList& allowed) const {
  const auto restricts = [&](const HostPattern& host) {
    return host.covers(endpoint.host) && restricts_port(host, endpoint.port);
  };
  const auto has_secret = [&](const auto& host) { return is_secret_for(host, endpoint, allowed); };
  return std::ranges::any_of(with_rules_, restricts) ||
         std::ranges::any_of(with_secrets_, has_secret);
}

}  // namespace cordon
