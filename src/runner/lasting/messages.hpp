#pragma once

#include "base/message.hpp"
#include "base/pack.hpp"
#include "runner/lasting/lasting.hpp"

// What a lasting sandbox's supervisor and its clients say to each other.
namespace cordon {

// A client's first message. This, Answer and Summary keep their layout in every release, so that a
// newer `cordon stop` can end a sandbox that an older one started.
struct Call {
  std::string verb;  // "exec", "cp", "snapshot" or "stop"
  std::string version;
  std::string policy;  // JSON, or empty: what a command adds
  pid_t owner;         // as in SandboxAddress
};

struct Answer {
  std::optional<Refused> refused;
  std::string body;
};

// Answers "exec", with the channel to the command's parent.
struct Admission {
  std::string policy;  // JSON: the sandbox's, with what the command adds
  Enforced enforced;
  OwnCgroups cgroup;
  Strings secrets;  // the values of the sandbox's own
  std::string start_folder;
  std::string workspace, workspace_inside;  // empty if there is none
  Identity outside;
};

// A client's second message after "exec", with a channel for GuardProcess::check_now().
struct CommandEnded {
  Strings words;
  Outcome outcome;
};

// Answers CommandEnded.
struct Aftermath {
  std::optional<Outcome> sandbox_ended;
  std::optional<Strings> unresolved;  // unset where the supervisor does not answer look-ups
  std::string notices;
};

// Answers "snapshot". Only a stop is served until kRootIsRead, which is sent back if the
// sandbox is still running.
struct WritableRoot {
  std::string folder;
  pid_t init;
};
inline constexpr std::string_view kRootIsRead = "read";

// Answers "cp", with the sandbox's root folder and mount namespace.
struct FileAccess {
  std::string start_folder;
  std::optional<Identity> acts_as;  // set for root: who the commands are on the host
  Strings writable;                 // the host's folders that the commands can write
  Strings guarded;                  // the host's paths that are hidden, or that its git obeys
};

}  // namespace cordon
