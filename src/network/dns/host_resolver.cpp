#include "network/dns/host_resolver.hpp"

#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"
#include "network/proxy/sockets.hpp"
#include "policy/hosts.hpp"

namespace cordon {

constexpr uint64_t kKeepAnswerMs = 30'000, kKeepFailureMs = 2'000;
constexpr size_t kMostKept = 4096;

void HostResolver::Answer::add(const sockaddr* address, size_t size) {
  SocketAddress found;
  std::memcpy(found.raw(), address, std::min<size_t>(size, found.size));
  if (!contains(addresses, found.address())) addresses.push_back(found.address());
}

void HostResolver::resolve(const std::string& host, Request& request, Callback callback) {
  if (const auto address = IpAddress::parse(host)) return callback({{*address}});
  if (is_loopback_host(host)) return callback({loopback_addresses()});
  if (answers_.size() > kMostKept) answers_.clear();
  const auto kept = answers_.find(host);
  if (kept != answers_.end() && monotonic_ms() < kept->second.expires) {
    return callback(Answer(kept->second.answer));
  }
  request = std::make_shared<Callback>(std::move(callback));
  auto& waiting = waiting_[host];
  waiting.push_back(request);
  if (waiting.size() == 1) ask(host);
}

void HostResolver::deliver(const std::string& name, const Answer& answer) {
  answers_[name] = {answer,
                    monotonic_ms() + (answer.error.empty() ? kKeepAnswerMs : kKeepFailureMs)};
  const auto waiting = waiting_.extract(name);
  for (const auto& request : waiting.mapped()) {
    if (const auto callback = request.lock()) (*callback)(answer);
  }
}

}  // namespace cordon
