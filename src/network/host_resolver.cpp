#include "network/host_resolver.hpp"

#include <ares.h>

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "network/sockets.hpp"
#include "policy/hosts.hpp"

namespace cordon {
namespace {

constexpr uint64_t kKeepAnswerMs = 30'000, kKeepFailureMs = 2'000;
constexpr size_t kMostKept = 4096;

HostResolver::Answer answer_of(int status, const ares_addrinfo* result) {
  HostResolver::Answer answer;
  for (const auto* node = result ? result->nodes : nullptr; node; node = node->ai_next) {
    SocketAddress found;
    std::memcpy(found.raw(), node->ai_addr, std::min<size_t>(node->ai_addrlen, found.size));
    if (!contains(answer.addresses, found.address())) answer.addresses.push_back(found.address());
  }
  if (answer.addresses.empty()) {
    answer.error = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
  }
  return answer;
}

}  // namespace

HostResolver::~HostResolver() {
  if (channel_) ares_destroy(channel_);
}

void HostResolver::resolve(const std::string& host, Request& request, Callback callback) {
  if (const auto address = IpAddress::parse(host)) return callback({{*address}});
  if (is_loopback_host(host)) return callback({loopback_addresses()});
  if (entries_.size() > kMostKept) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.waiting.empty(); });
  }
  Entry& entry = entries_.try_emplace(host, Entry{this}).first->second;
  if (entry.waiting.empty() && monotonic_ms() < entry.expires)
    return callback(Answer(entry.answer));
  request = std::make_shared<Callback>(std::move(callback));
  entry.waiting.push_back(request);
  if (entry.waiting.size() == 1) ask(host, entry);
}

// Not before the first look-up, since it reads several files.
void HostResolver::start() {
  ares_options options{};
  options.sock_state_cb_data = this;
  options.sock_state_cb = [](void* self, int socket, int readable, int writable) {
    static_cast<HostResolver*>(self)->watch(socket, readable != 0, writable != 0);
  };
  options.timeout = 2000;
  options.tries = 2;
  const int status = ares_init_options(
      &channel_, &options, ARES_OPT_SOCK_STATE_CB | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES);
  if (status != ARES_SUCCESS) {
    throw std::runtime_error(concat("cannot start the resolver: ", ares_strerror(status)));
  }
}

void HostResolver::ask(const std::string& name, Entry& entry) {
  if (!channel_) start();
  const ares_addrinfo_hints hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  const auto done = [](void* argument, int status, int /*timeouts*/, ares_addrinfo* result) {
    auto* asked = static_cast<Entry*>(argument);
    asked->answer = answer_of(status, result);
    asked->expires =
        monotonic_ms() + (asked->answer.error.empty() ? kKeepAnswerMs : kKeepFailureMs);
    asked->resolver->answered_.push_back(asked);
    if (result) ares_freeaddrinfo(result);
  };
  ares_getaddrinfo(channel_, name.c_str(), nullptr, &hints, done, &entry);
  timer_.set(0, [this] { process(ARES_SOCKET_BAD); });
}

// Asked for each socket as c-ares opens it, changes its mind about it, and closes it.
void HostResolver::watch(int socket, bool readable, bool writable) {
  if (const auto watched = sockets_.extract(socket)) watched.mapped().release();
  if (!readable && !writable) return;
  sockets_[socket] = Watched(loop_, Fd(socket), writable ? EPOLLIN | EPOLLOUT : EPOLLIN,
                             [this, socket] { process(socket); });
}

void HostResolver::process(int socket) {
  ares_process_fd(channel_, socket, socket);
  timeval wait{};
  if (ares_timeout(channel_, nullptr, &wait)) {
    timer_.set(wait.tv_sec * 1000 + wait.tv_usec / 1000 + 1, [this] { process(ARES_SOCKET_BAD); });
  }
  deliver();
}

// Outside c-ares, which no exception may cross.
void HostResolver::deliver() {
  std::vector<std::pair<std::weak_ptr<Callback>, Answer>> due;
  for (Entry* entry : std::exchange(answered_, {})) {
    for (auto& request : std::exchange(entry->waiting, {}))
      due.emplace_back(request, entry->answer);
  }
  for (const auto& [request, answer] : due) {
    if (const auto callback = request.lock()) (*callback)(answer);
  }
}

}  // namespace cordon
