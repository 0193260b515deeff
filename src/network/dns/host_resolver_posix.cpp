// Only getaddrinfo knows a Mac's name servers. It waits, so each look-up has a thread.

#include <netdb.h>

#include <deque>
#include <future>
#include <thread>

#include "base/file.hpp"
#include "network/dns/host_resolver.hpp"

namespace cordon {
namespace {

constexpr size_t kMostThreads = 16;

HostResolver::Answer look_up(const std::string& name) {
  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = getaddrinfo(name.c_str(), nullptr, &hints, &found);
  if (status != 0) return {.error = gai_strerror(status)};
  HostResolver::Answer answer;
  for (const addrinfo* node = found; node; node = node->ai_next) {
    answer.add(node->ai_addr, node->ai_addrlen);
  }
  freeaddrinfo(found);
  return answer;
}

}  // namespace

class HostResolver::SystemService {
 public:
  explicit SystemService(HostResolver& resolver) : resolver_(resolver) {}

  void ask(const std::string& name) {
    if (running_.size() >= kMostThreads) return queued_.push_back(name);
    Pipe done = make_pipe();  // the thread closes it
    std::packaged_task<Answer(const std::string&)> task(look_up);
    running_[name] = {task.get_future(), Watched(resolver_.loop_, std::move(done.read), EV_READ,
                                                 [this, name] { finish(name); })};
    std::thread([task = std::move(task), name, end = std::move(done.write)]() mutable {
      task(name);
    }).detach();
  }

 private:
  struct LookUp {
    std::future<Answer> answer;
    Watched done;
  };

  void finish(const std::string& name) {
    resolver_.deliver(name, running_.extract(name).mapped().answer.get());
    if (queued_.empty()) return;
    const std::string next = std::move(queued_.front());
    queued_.pop_front();
    ask(next);
  }

  HostResolver& resolver_;
  std::map<std::string, LookUp> running_;
  std::deque<std::string> queued_;
};

void HostResolver::ask(const std::string& name) {
  if (!service_) service_ = std::make_shared<SystemService>(*this);
  service_->ask(name);
}

}  // namespace cordon
