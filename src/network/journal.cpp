#include "network/journal.hpp"

#include "base/message.hpp"
#include "base/text.hpp"

namespace cordon {

// Room for both usual ports of every host that a policy may list, and as many denials.
constexpr size_t kMostEvents = 40'000;

RelayEvent RelayEvent::decode(std::string_view bytes) {
  const size_t newline = bytes.find('\n');
  return {static_cast<Kind>(bytes.at(0)), std::string(bytes.substr(1, newline - 1)),
          std::string(bytes.substr(newline + 1))};
}

void Journal::note(const RelayEvent& event) {
  const std::string key = static_cast<char>(event.kind) + event.what;
  if (seen_.contains(key)) return;
  if (seen_.size() >= kMostEvents && !event.what.empty()) {
    return note({RelayEvent::kLost, "", "the network log is full, and lacks later hosts"});
  }
  seen_.insert(key);
  send_message(channel_, concat(key, "\n", event.message).substr(0, RelayEvent::kLargest));
}

}  // namespace cordon
