#pragma once

#include <map>

#include "confine/launch.hpp"

// How a command enters a lasting sandbox. No process joins from outside: init forks it.
//
//   client            supervisor            init (PID 1)
//     │ ── asks ────────► │ ── Entry ─────────► │ ── fork ──► parent
//     │ ◄─ a channel ──── │                                     │
//     │ ── EnteringCommand ───────────────────────────────────► │ ── clone ──► command
//     │ ◄─ reports; orders ───────────────────────────────────► │
//
// The client supervises its command through the parent, as a run's supervisor does through init.
// The parent adopts all that the command starts, and kills it if the client dies. If the parent is
// killed, init does that.
namespace cordon {

// The descriptors are borrowed by the sender, and belong to the receiver's message.
struct Entry {
  int channel = -1;   // to the client
  int lifetime = -1;  // if set, it stays open until nothing of the command is left
  int users = -1;     // if set, a user namespace beneath the sandbox's, for another identity
  CgroupEntry cgroup;
};
// Returns false if init takes no more commands.
bool send_entry(int entries, const Entry& entry);
// Returns nothing if the supervisor is gone.
std::optional<Entry> receive_entry(int entries, std::vector<Fd>& descriptors);

struct EnteringCommand {
  Strings words;
  std::string chdir;
  std::map<std::string, std::string> variables;  // on top of the sandbox's
  std::map<std::string, uint64_t> rlimits;
  std::optional<PrivateTerminal> terminal;
  std::array<int, 3> stdio;  // descriptors, or kPrivateTerminal
  bool hold;                 // as in Launch
};
bool send_command(int channel, const EnteringCommand& command);
std::optional<EnteringCommand> receive_command(int channel, std::vector<Fd>& descriptors);

// Makes a user namespace beneath the sandbox's, in which the sandbox's identity is `wanted`. It is
// made outside, where no command can reach the process that writes its maps.
Fd make_users_beneath(int sandbox_users, const Plan& plan, Identity wanted);

}  // namespace cordon
