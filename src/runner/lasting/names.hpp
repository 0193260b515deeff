#pragma once

#include "runner/lasting/messages.hpp"

// Each of a user's lasting sandboxes has a folder in the scratch root, which no sandbox shows. Its
// supervisor keeps that folder locked, and listens on a socket in it.
namespace cordon {

std::string parse_sandbox_name(std::string_view text);

class ClaimedName {
 public:
  // Refuses a name that is in use.
  ClaimedName(const std::string& name, const Policy& policy);

  int listener() const { return listener_.get(); }
  // Whether the call on this connection comes from this user, outside every sandbox.
  bool is_from_owner(int connection, const Message& call) const;
  // Frees the name. Whoever asks for it within a day is told `why_ended`, unless that is empty.
  void release(const std::string& why_ended);

 private:
  const std::string path_;
  Fd folder_, listener_;
};

struct Answered {
  Fd connection;
  std::string body;
  std::vector<Fd> descriptors;
};
// Refuses a name that no sandbox has, and whatever the supervisor refuses.
Answered call_sandbox(const SandboxAddress& address, const std::string& verb,
                      const std::string& policy = "");

struct RunningSandbox {
  std::string name;
  pid_t supervisor;
  time_t started;
  std::string workspace, image;
};
// They are sorted by name. This also removes what killed supervisors have left.
std::vector<RunningSandbox> list_sandboxes();

}  // namespace cordon
