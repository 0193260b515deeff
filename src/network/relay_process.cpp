#include "network/relay_process.hpp"

#include <sys/socket.h>

#include <array>
#include <csignal>
#include <tuple>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/platform.hpp"
#include "base/poller.hpp"
#include "base/units.hpp"
#include "supervise/signals.hpp"

namespace cordon {
namespace {

constexpr size_t kMostAnnounced = 20;
constexpr uint64_t kLongestDeliveryMs = 60'000;

// Returns how long what the command has sent may take to reach a slow peer.
uint64_t patience_ms(const Receipt& receipt) {
  if (!std::holds_alternative<Exited>(receipt.outcome)) return 0;
  const Limit& timeout = receipt.enforced.limits.timeout;
  if (!is_limited(timeout)) return kLongestDeliveryMs;
  return std::min(kLongestDeliveryMs,
                  *timeout - std::min(*timeout, receipt.usage.wall_ms.value_or(0)));
}

// The signal stays pending, for whoever would start another run.
bool is_asked_to_end() {
  sigset_t pending;
  sigpending(&pending);
  for (int number = 1; number < NSIG; ++number) {
    if (asks_to_end(number) && sigismember(&pending, number) == 1) return true;
  }
  return false;
}

void sort_without_repeats(Strings& texts) {
  std::sort(texts.begin(), texts.end());
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
}

// Makes this child end with the supervisor, and ignore the signals that are meant for the command.
void isolate_child(std::vector<int> kept) {
  sigset_t all;
  sigfillset(&all);
  check(sigprocmask(SIG_SETMASK, &all, nullptr), "block the signals");
  kept.insert(kept.end(), {0, 1, 2});
  part_from_parent(kept);
}

void say_each_line(int lines) {
  isolate_child({lines});
  std::string line;
  for (char byte = 0; read(lines, &byte, 1) == 1;) {
    if (byte == '\n') {
      say(std::exchange(line, {}));
    } else {
      line += byte;
    }
  }
}

[[noreturn]] void become_relay(int channel, std::vector<int> kept,
                               const std::function<void(int)>& serve) try {
  kept.push_back(channel);
  isolate_child(std::move(kept));
  serve(channel);
  _exit(0);
} catch (const Refusal& refusal) {
  Journal(channel).note({RelayEvent::kRefused, refusal.what(), refusal.fix()});
  _exit(1);
} catch (const std::exception& error) {
  Journal(channel).note({RelayEvent::kFailed, "", error.what()});
  _exit(1);
}

}  // namespace

Process RelayProcess::fork_child(std::vector<int> kept, const std::function<void(int)>& serve) {
  if (!channel_) std::tie(channel_, childrens_end_) = make_socket_pair();
  return Process::fork("start the relay",
                       [&] { become_relay(childrens_end_.get(), std::move(kept), serve); });
}

void RelayProcess::start(std::vector<int> kept, const std::function<void(int)>& serve) {
  process_ = fork_child(std::move(kept), serve);
  childrens_end_.reset();
}

void RelayProcess::start_beside(std::vector<int> kept, const std::function<void(int)>& serve) {
  process_beside_ = fork_child(std::move(kept), serve);
}

void RelayProcess::await_ready() {
  while (channel_ && !is_serving_) on_ready();
  if (!is_serving_) throw SystemError("start the relay", ESRCH);
}

void RelayProcess::on_ready() {
  std::array<char, 4096> buffer;
  const ssize_t got = retry([&] { return read(channel_.get(), buffer.data(), buffer.size()); });
  if (got <= 0) {
    channel_.reset();
    if (!is_serving_) return;
    return record(
        {RelayEvent::kLost, "", "the relay ended early, so the command lost its network"});
  }
  unread_.append(buffer.data(), got);
  while (const auto event = RelayEvent::take_from(unread_)) record(*event);
}

std::string RelayProcess::scrubbed(const std::string& text) const {
  return options_.scrub ? options_.scrub(text) : text;
}

void RelayProcess::count(const RelayEvent& event) {
  const size_t space = event.what.find(' ');
  const auto numbers = split(event.message, ' ');
  const auto number = [&](size_t at) { return parse_unsigned(numbers.at(at)).value_or(0); };
  log_.requests[{scrubbed(event.what.substr(0, space)), event.what.substr(space + 1)}] +=
      {number(0), number(1), number(2)};
}

void RelayProcess::record(const RelayEvent& event) {
  if (!is_serving_) {
    if (event.kind == RelayEvent::kRefused) throw Refusal(event.what, event.message);
    if (event.kind != RelayEvent::kReady) throw std::runtime_error(event.message);
    is_serving_ = true;
  }
  if (event.kind == RelayEvent::kCounted) return count(event);
  if (event.kind == RelayEvent::kWantedRule) log_.wanted_rules.push_back(scrubbed(event.what));
  if (event.kind == RelayEvent::kReached) log_.reached.push_back(scrubbed(event.what));
  if (event.kind == RelayEvent::kDenied) log_.denied.push_back(scrubbed(event.what));
  if (event.kind == RelayEvent::kLost) log_.complete = false;
  if (event.kind == RelayEvent::kFinished) channel_.reset();
  if (!event.message.empty()) announce(scrubbed(event.message));
}

void RelayProcess::announce(const std::string& message) {
  const auto unless_past = [&](size_t earlier) {
    return earlier < kMostAnnounced ? message : "further denials are only logged";
  };
  Strings& notices = log_.notices;
  if (notices.size() <= kMostAnnounced) notices.push_back(unless_past(notices.size()));
  if (monotonic_ms() >= minute_ends_ms_) {
    minute_ends_ms_ = monotonic_ms() + 60'000;
    announced_ = 0;
  }
  if (!options_.announce || announced_ > kMostAnnounced) return;
  // A write to stderr waits while its reader does, and the supervisor has to keep the clock.
  if (!announcements_) {
    Pipe lines = make_pipe();
    announcer_ = Process::fork("announce a denial", [&] { say_each_line(lines.read.get()); });
    announcements_ = std::move(lines.write);
  }
  write_all(announcements_.get(), unless_past(announced_++) + "\n");
}

void RelayProcess::finish(Receipt& receipt) {
  if (!is_serving_) return;
  const uint64_t deadline = monotonic_ms() + patience_ms(receipt);
  if (channel_) send(channel_.get(), ".", 1, MSG_NOSIGNAL);
  while (channel_ && monotonic_ms() < deadline && !is_asked_to_end()) {
    if (readable_within(channel_.get(), 100)) on_ready();
  }
  if (channel_) shutdown(channel_.get(), SHUT_WR);
  while (channel_) on_ready();
  is_serving_ = false;
  announcements_.reset();
  announcer_.reap();
  sort_without_repeats(log_.reached);
  sort_without_repeats(log_.denied);
  if (receipt.network) log_.unresolved = std::move(receipt.network->unresolved);
  receipt.network = log_;
  receipt.enforced.network = {
      .deny = network_.deny, .rules = network_.rules, .secrets = network_.secrets};
}

}  // namespace cordon
