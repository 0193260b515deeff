// A static program has no NSS, so c-ares reads /etc/hosts and /etc/resolv.conf.

#include <ares.h>

#include <list>

#include "base/error.hpp"
#include "base/text.hpp"
#include "network/dns/host_resolver.hpp"

namespace cordon {

class HostResolver::SystemService {
 public:
  explicit SystemService(HostResolver& resolver) : resolver_(resolver), timer_(resolver.loop_) {
    ares_options options{};
    options.sock_state_cb_data = this;
    options.sock_state_cb = [](void* self, int socket, int readable, int writable) {
      static_cast<SystemService*>(self)->watch(socket, readable != 0, writable != 0);
    };
    options.timeout = 2000;
    options.tries = 2;
    const int status = ares_init_options(
        &channel_, &options, ARES_OPT_SOCK_STATE_CB | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES);
    if (status != ARES_SUCCESS) {
      throw std::runtime_error(concat("cannot start the resolver: ", ares_strerror(status)));
    }
  }
  SystemService(const SystemService&) = delete;
  SystemService& operator=(const SystemService&) = delete;
  ~SystemService() { ares_destroy(channel_); }

  void ask(const std::string& name) {
    const ares_addrinfo_hints hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    Question& question = asked_.emplace_front(Question{this, name});
    question.place = asked_.begin();
    ares_getaddrinfo(channel_, name.c_str(), nullptr, &hints, note_answer, &question);
    timer_.set(0, [this] { process(ARES_SOCKET_BAD); });
  }

 private:
  struct Question {
    SystemService* service;
    std::string name;
    Answer answer;
    std::list<Question>::iterator place;
  };

  static void note_answer(void* argument, int status, int /*timeouts*/, ares_addrinfo* result) {
    auto& [service, name, answer, place] = *static_cast<Question*>(argument);
    for (const auto* node = result ? result->nodes : nullptr; node; node = node->ai_next) {
      answer.add(node->ai_addr, node->ai_addrlen);
    }
    if (answer.addresses.empty()) {
      answer.error = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    }
    service->answered_.splice(service->answered_.end(), service->asked_, place);
    if (result) ares_freeaddrinfo(result);
  }

  // c-ares calls this when it opens a socket, wants other events from it, or closes it.
  void watch(int socket, bool readable, bool writable) {
    if (const auto watched = sockets_.extract(socket)) watched.mapped().take().release();
    if (!readable && !writable) return;
    sockets_[socket] = Watched(resolver_.loop_, Fd(socket), writable ? EV_READ | EV_WRITE : EV_READ,
                               [this, socket] { process(socket); });
  }

  void process(int socket) {
    ares_process_fd(channel_, socket, socket);
    timeval wait{};
    if (ares_timeout(channel_, nullptr, &wait)) {
      timer_.set(wait.tv_sec * 1000 + wait.tv_usec / 1000 + 1,
                 [this] { process(ARES_SOCKET_BAD); });
    }
    // The answers are delivered outside c-ares, which no exception may cross.
    for (const Question& question : std::exchange(answered_, {})) {
      resolver_.deliver(question.name, question.answer);
    }
  }

  HostResolver& resolver_;
  Timer timer_;
  ares_channeldata* channel_ = nullptr;
  std::map<int, Watched> sockets_;
  std::list<Question> asked_, answered_;
};

void HostResolver::ask(const std::string& name) {
  if (!service_) service_ = std::make_shared<SystemService>(*this);
  service_->ask(name);
}

}  // namespace cordon
