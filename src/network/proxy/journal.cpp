#include "network/proxy/journal.hpp"

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {

// This fits both usual ports of every host that a policy may list, and as many denials.
constexpr size_t kMostEvents = 40'000;

std::optional<RelayEvent> RelayEvent::take_from(std::string& bytes) {
  const size_t middle = bytes.find('\0');
  const size_t end = middle == std::string::npos ? middle : bytes.find('\0', middle + 1);
  if (end == std::string::npos) return {};
  RelayEvent event{static_cast<Kind>(bytes[0]), bytes.substr(1, middle - 1),
                   bytes.substr(middle + 1, end - middle - 1)};
  bytes.erase(0, end + 1);
  return event;
}

bool Journal::note(const RelayEvent& event) {
  const char kind = event.kind;
  std::string key = kind + (event.what.empty() ? event.message : event.what);
  if (seen_.contains(key)) return false;
  if (seen_.size() >= kMostEvents && !event.what.empty()) {
    note({RelayEvent::kLost, "", "the network log is full, and lacks later hosts"});
    return false;
  }
  seen_.insert(std::move(key));
  send(event);
  return true;
}

// The interceptor shares the channel. The kernel does not split a write as short as this.
void Journal::send(const RelayEvent& event) const try {
  write_all(channel_, static_cast<char>(event.kind) + event.what + '\0' + event.message + '\0');
} catch (const SystemError&) {
  _exit(1);  // with nobody to keep the log, nothing more may happen
}

}  // namespace cordon
