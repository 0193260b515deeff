#include "network/intercept/interceptor.hpp"

#include <malloc.h>

#include <cstring>
#include <list>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/message.hpp"
#include "network/confinement.hpp"
#include "network/intercept/session.hpp"
#include "network/proxy/relay_server.hpp"

namespace cordon {
namespace {

constexpr size_t kMostSessions = 4096, kScratchSize = size_t{128} << 10;
constexpr uint64_t kCountEveryMs = 1000, kLongestSilenceMs = 5000;

std::vector<HostPattern> inspected_hosts(const Policy::Network& network) {
  std::vector<HostPattern> hosts;
  hosts.reserve(network.rules.size() + network.secrets.size());
  for (const auto& rule : network.rules) hosts.push_back(HostPattern::parse(rule.host));
  for (const auto& secret : network.secrets) hosts.push_back(HostPattern::parse(secret.host));
  return hosts;
}

void wipe_value(char* variable) {
  char* value = std::strchr(variable, '=');
  if (value) explicit_bzero(value + 1, std::strlen(value + 1));
}

class SessionServer {
 public:
  SessionServer(InterceptorState& shared, Fd channel, size_t most_descriptors)
      : shared_(shared),
        most_sessions_(std::min(kMostSessions, (most_descriptors - 16) / 2)),
        channel_(shared.loop, std::move(channel), EV_READ, [this] { receive(); }) {}

  void serve() {
    while (!is_over_ && (!is_finishing_ || is_delivering())) {
      shared_.loop.wait_and_dispatch();
      if (!shared_.log.has_news() || std::exchange(will_count_, true)) continue;
      count_.set(kCountEveryMs, [this] {
        will_count_ = false;
        shared_.log.flush();
      });
    }
    for (auto& session : sessions_) session->abandon();
    shared_.log.flush();
  }

 private:
  void receive() {
    msghdr header{};
    const ssize_t size = recvmsg(channel_.fd(), &header, MSG_PEEK | MSG_TRUNC);
    Message message = receive_message(channel_.fd(), std::max<ssize_t>(size, 1));
    if (message.bytes.empty()) {
      is_over_ = true;
    } else if (message.bytes == Handover::kFinish) {
      is_finishing_ = true;
      for (auto& session : sessions_) session->advance();
      shared_.log.flush();
      stall_.set(kLongestSilenceMs, [this] { check_progress(); });
    } else if (sessions_.size() >= most_sessions_) {
      reset_on_close(message.descriptors.at(0).get());
      shared_.log.tell("the relay holds all the connections that it can, and resets further ones");
    } else {
      admit(Handover::from(std::move(message)));
    }
  }

  void admit(Handover handover) {
    shared_.scratch.resize(kScratchSize);
    const auto place = sessions_.emplace(sessions_.end());
    try {
      place->emplace(shared_, std::move(handover), [this, place] { sessions_.erase(place); });
    } catch (const std::bad_alloc&) {
      sessions_.erase(place);
      return;
    }
    (*place)->advance();
  }

  bool is_delivering() const {
    return std::ranges::any_of(sessions_, [](const auto& one) { return one->is_delivering(); });
  }

  void check_progress() {
    bool moved = false;
    for (auto& session : sessions_) moved = session->continue_delivery() || moved;
    is_over_ = !moved;
    stall_.set(kLongestSilenceMs, [this] { check_progress(); });
  }

  InterceptorState& shared_;
  const size_t most_sessions_;
  Watched channel_;
  std::list<std::optional<InterceptedSession>> sessions_;
  Timer count_{shared_.loop}, stall_{shared_.loop};
  bool will_count_ = false, is_finishing_ = false, is_over_ = false;
};

}  // namespace

void become_interceptor(const Policy::Network& network, const Caller& caller,
                        InterceptorChannels channels) {
  forbid_inspection();
  Authority authority(inspected_hosts(network));
  send_words(channels.supervisor, {base64(authority.certificate())});
  for (const int unused : {0, 1, 2, channels.supervisor}) close(unused);

  const auto value_of = [&](const std::string& variable) {
    return std::string(trim(caller.variable(variable).value_or("")));
  };
  InterceptorState shared{std::move(authority), HostTrust(caller), RequestPolicy(network, value_of),
                          RequestLog(channels.journal)};
  for (char** variable = environ; *variable; ++variable) wipe_value(*variable);
  // Buffers come and go with each burst, and should not cost a system call each time.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  SessionServer server(shared, Fd(channels.connections), raise_descriptor_limit());
  confine_interceptor();
  check(write(channels.connections, "+", 1), "answer the relay");
  server.serve();
  _exit(0);
}

void forget_host_secrets(const Policy::Network& network) {
  for (const HostSecret& secret : network.secrets) {
    if (char* value = std::getenv(secret.from.c_str())) explicit_bzero(value, std::strlen(value));
  }
}

}  // namespace cordon
