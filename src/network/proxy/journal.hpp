#pragma once

#include <optional>
#include <set>
#include <string>

namespace cordon {

// An event is one message from the relay's process to the supervisor.
struct RelayEvent {
  enum Kind : char {
    kReady = '+',
    kRefused = '-',  // `what` is the cause and `message` the fix
    kFailed = '!',
    kReached = 'r',
    kDenied = 'd',
    kTrouble = 't',     // an allowed connection failed
    kLost = 'l',        // something happened that the log does not hold
    kWantedRule = 'w',  // `what` would have let a denied request through
    kCounted = 'c',     // `what` is HOST:PORT and a rule, and `message` a RequestCount
    kFinishing = 'e',   // shows whether the supervisor is still there
    kFinished = 'f',
  } kind;
  std::string what;     // HOST:PORT, or the HOST of a look-up
  std::string message;  // for the user

  // Removes the first event from `bytes` and returns it, if all of it has arrived.
  static std::optional<RelayEvent> take_from(std::string& bytes);
};

// Sends each distinct event to the supervisor once, before the event has any effect.
class Journal {
 public:
  explicit Journal(int channel) : channel_(channel) {}
  // Returns whether the event was new.
  bool note(const RelayEvent& event);
  // Sends it even if it is not.
  void send(const RelayEvent& event) const;

 private:
  int channel_;
  std::set<std::string> seen_;
};

}  // namespace cordon
