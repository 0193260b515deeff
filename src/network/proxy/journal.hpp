#pragma once

#include <optional>
#include <set>
#include <string>

namespace cordon {

// One message from the relay's process to the supervisor.
struct RelayEvent {
  enum Kind : char {
    kReady = '+',
    kRefused = '-',  // `what` is the cause and `message` the fix
    kFailed = '!',
    kReached = 'r',
    kDenied = 'd',
    kTrouble = 't',    // an allowed connection failed
    kLost = 'l',       // something happened that the log does not hold
    kFinishing = 'e',  // shows whether the supervisor is still there
    kFinished = 'f',
  } kind;
  std::string what;     // HOST:PORT, or the HOST of a look-up
  std::string message;  // for the user

  // Removes the first one from what the channel has brought, if that holds a whole one.
  static std::optional<RelayEvent> take_from(std::string& bytes);
};

// The relay's end of the log. It sends each distinct event once, before it has any effect.
class Journal {
 public:
  explicit Journal(int channel) : channel_(channel) {}
  void note(const RelayEvent& event);

 private:
  int channel_;
  std::set<std::string> seen_;
};

}  // namespace cordon
