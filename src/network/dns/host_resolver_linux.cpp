// A static program has no NSS, so c-ares reads /etc/hosts and /etc/resolv.conf.

#include <ares.h>

#include <list>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "network/dns/host_resolver.hpp"

namespace cordon {

class HostResolver::SystemService {
 public:
  explicit SystemService(HostResolver& resolver) : resolver_(resolver), timer_(resolver.loop_) {}
  SystemService(const SystemService&) = delete;
  SystemService& operator=(const SystemService&) = delete;
  ~SystemService() { ares_destroy(channel_); }

  void ask(const std::string& name) {
    prepare();
    const ares_addrinfo_hints hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    Question& question = asked_.emplace_front(Question{this, name});
    question.place = asked_.begin();
    ares_getaddrinfo(channel_, name.c_str(), nullptr, &hints, note_answer, &question);
  }

  void query(const std::string& name, uint16_t type, OnReply on_reply) {
    constexpr int kClassInternet = 1;
    constexpr size_t kMostQueries = 256;
    if (queries_ >= kMostQueries) return on_reply({});
    prepare();
    ++queries_;
    const auto pass_on = [](void* argument, int, int, unsigned char* reply, int size) {
      const std::unique_ptr<Query> asked(static_cast<Query*>(argument));
      --asked->service->queries_;
      asked->on_reply({reinterpret_cast<char*>(reply), reply ? static_cast<size_t>(size) : 0});
    };
    ares_query(channel_, name.c_str(), kClassInternet, type, pass_on,
               new Query{this, std::move(on_reply)});
  }

 private:
  struct Query {
    SystemService* service;
    OnReply on_reply;
  };
  struct Question {
    SystemService* service;
    std::string name;
    Answer answer;
    std::list<Question>::iterator place;
  };

  // An idle channel is made anew, since the host changes its name servers when it changes networks.
  void prepare() {
    timer_.set(0, [this] { process(ARES_SOCKET_BAD); });
    if (!asked_.empty() || queries_ > 0) return;
    ares_destroy(std::exchange(channel_, nullptr));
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
  size_t queries_ = 0;
};

HostResolver::SystemService& HostResolver::service() {
  if (!service_) service_ = std::make_shared<SystemService>(*this);
  return *service_;
}

void HostResolver::ask(const std::string& name) { service().ask(name); }

void HostResolver::query(const std::string& name, uint16_t type, OnReply on_reply) {
  service().query(name, type, std::move(on_reply));
}

}  // namespace cordon
