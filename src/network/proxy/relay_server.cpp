#include "network/proxy/relay_server.hpp"

#include <sys/resource.h>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

constexpr size_t kMostConnections = 8192;
constexpr size_t kSpareDescriptors = 64;  // for further addresses, pipes and look-ups
constexpr uint64_t kLongestStallMs = 5000, kLastWaitMs = 1000;

}  // namespace

size_t raise_descriptor_limit() {
  rlimit limit{};
  check(getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  // macOS calls its hard limit infinite, and may refuse more than OPEN_MAX.
  limit.rlim_cur = limit.rlim_max == RLIM_INFINITY ? 10'240 : limit.rlim_max;
  check(setrlimit(RLIMIT_NOFILE, &limit), "raise the descriptor limit");
  return limit.rlim_cur;
}

RelayServer::RelayServer(const Policy::Network& network, int channel)
    : shared_(network, channel), most_descriptors_(raise_descriptor_limit()), channel_(channel) {}

void RelayServer::watch(Fd fd, EventLoop::Handler handler) {
  watched_.emplace_back(shared_.loop, std::move(fd), EV_READ, std::move(handler));
}

void RelayServer::accept_on(Fd listener, Start start) {
  const int number = listener.get();
  watch(std::move(listener), [this, number, kept = &starts_.emplace_back(std::move(start))] {
    if (Fd client = accept_client(number)) admit(std::move(client), *kept);
  });
}

void RelayServer::admit(Fd client, const Start& start) {
  const size_t needed = watched_.size() + 2 * connections_.size() + kSpareDescriptors;
  if (connections_.size() >= kMostConnections || needed > most_descriptors_) {
    reset_on_close(client.get());
    shared_.journal.note(
        {RelayEvent::kTrouble, "",
         "the relay holds all the connections that it can, and resets further ones"});
    return;
  }
  const auto place = connections_.emplace(connections_.end());
  start(place->emplace(shared_, std::move(client), [this, place] { connections_.erase(place); }));
}

bool RelayServer::has_room_for(size_t listeners) const {
  const size_t watched = watched_.size() + listeners;
  return watched <= most_descriptors_ / 2 &&
         watched + 2 * connections_.size() + kSpareDescriptors / 2 <= most_descriptors_;
}

size_t RelayServer::set_descriptors_aside() {
  const size_t count = std::min<size_t>(most_descriptors_ / 4, 1024);
  most_descriptors_ -= count;
  return count;
}

void RelayServer::use_interceptor(Fd channel) {
  if (char ready = 0; retry([&] { return read(channel.get(), &ready, 1); }) != 1) {
    throw SystemError("start the relay's interceptor", ESRCH);
  }
  interceptor_end_ =
      Watched(shared_.loop, Fd(check(dup(channel.get()), "copy a descriptor")), EV_READ, [this] {
        interceptor_end_.close();
        if (is_interceptor_finishing_) return;
        shared_.journal.note(
            {RelayEvent::kLost, "",
             "the relay's interceptor ended early, so the command lost the hosts that "
             "have a rule or a secret"});
      });
  shared_.interceptor = std::move(channel);
}

void RelayServer::serve(const std::function<void()>& confine) {
  bool is_stopping = false;
  Watched channel(shared_.loop, Fd(check(dup(channel_), "copy a descriptor")), EV_READ,
                  [&] { is_stopping = true; });
  shared_.journal.note({RelayEvent::kReady});
  if (confine) confine();
  while (!is_stopping) shared_.loop.wait_and_dispatch();
  shared_.journal.note({RelayEvent::kFinishing});
}

// A command may send something and exit at once, as it could without a relay.
void RelayServer::finish() {
  bool is_over = false, is_out_of_time = false;
  Timer stall(shared_.loop), last_wait(shared_.loop);
  const auto continue_delivery = [&] {
    bool moved = false;
    for (auto& connection : connections_) moved = connection->continue_delivery() || moved;
    return moved;
  };
  const EventLoop::Handler check_progress = [&] {
    if (!continue_delivery()) is_over = true;
    stall.set(kLongestStallMs, check_progress);
  };
  continue_delivery();
  stall.set(kLongestStallMs, check_progress);
  Watched channel(shared_.loop, Fd(channel_), EV_READ, [&] {
    if (char word = 0; read(channel_, &word, 1) == 1) return;
    channel.take().release();
    last_wait.set(kLastWaitMs, [&] { is_over = is_out_of_time = true; });
  });
  const auto is_delivering = [](const auto& connection) { return connection->is_delivering(); };
  while (!is_over) {
    if (std::ranges::any_of(connections_, is_delivering)) {
      shared_.loop.wait_and_dispatch();
    } else if (!shared_.loop.dispatch()) {
      break;
    }
  }
  for (auto& connection : connections_) connection->abandon();
  if (interceptor_end_) {
    // It watches its own progress.
    stall.cancel();
    is_interceptor_finishing_ = true;
    send_message(shared_.interceptor.get(), Handover::kFinish);
    while (interceptor_end_ && !is_out_of_time) shared_.loop.wait_and_dispatch();
    shutdown(shared_.interceptor.get(), SHUT_WR);
    readable_within(shared_.interceptor.get(), kLastWaitMs);
  }
  shared_.journal.note({RelayEvent::kFinished});
  _exit(0);
}

}  // namespace cordon
