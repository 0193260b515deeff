#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/text.hpp"
#include "policy/policy.hpp"

namespace cordon {

struct Exited {
  int code;
};
struct Signaled {
  int signal;
};
struct ResourceExhausted {
  std::string resource;  // a key of `limits`
  bool outer = false;    // the host or the caller's cgroup ran out, not the run's own limit
};
struct TimedOut {};
struct Cancelled {
  int signal;
};
struct Refused {
  std::string reason, fix;
};
struct BackendFailed {
  std::string reason;
};
struct NotStarted {
  std::string reason;
  bool found;
};

// Why a run ended. The first cause wins.
using Outcome = std::variant<BackendFailed, Exited, Signaled, ResourceExhausted, TimedOut,
                             Cancelled, Refused, NotStarted>;

std::string_view kind_of(const Outcome& outcome);
int exit_status(const Outcome& outcome);
// Returns Refused for a Refusal, and BackendFailed for anything else.
Outcome outcome_of(const std::exception& error);

// This is what was applied, never a copy of the request.
struct Enforced {
  Limits limits;
  Limits outer_limits;                    // of the cgroups that the caller is in
  std::optional<uint64_t> private_bytes;  // the size that the private folders share
  std::optional<std::string> cgroup;      // "v1" or "v2"
  Strings namespaces;
  std::optional<std::string> filter;  // "default", "custom" and so on
  Strings masks;
  Strings missing;  // protections of the default sandbox that this run lacked
  std::map<std::string, std::string> methods;  // how something was done, where there is a choice
  Policy::Network network;                     // only its denials, rules and secrets are written
};

struct Usage {
  std::optional<uint64_t> wall_ms, cpu_ms, peak_memory_bytes, disk_bytes;
  std::optional<bool> pids_limit_hit;
  bool outer_oom_kill = false;  // the kernel killed a process in the caller's cgroup meanwhile
  bool private_full = false;    // the private folders had no room left at the end
};

struct RequestCount {
  uint64_t allowed = 0, denied = 0;
  uint64_t with_secret = 0;  // of those allowed

  RequestCount& operator+=(const RequestCount& more) {
    allowed += more.allowed;
    denied += more.denied;
    with_secret += more.with_secret;
    return *this;
  }
};
// The key is a host:port and the text of the rule that matched, or "".
using RequestCounts = std::map<std::pair<std::string, std::string>, RequestCount>;

struct NetworkLog {
  Strings reached, denied;  // host:port
  Strings unresolved;       // names that were looked up and not answered
  bool complete = true;
  Strings notices;         // what to tell the user of denials and failures; not written
  RequestCounts requests;  // to the hosts whose requests the relay reads
  Strings wanted_rules;    // each would let a denied request through; not written
};

struct Denial {
  std::string kind, what, fix;
  Strings words;  // of the fix; not written
};

// Something that happened to a guarded path while the run lasted.
struct GuardEvent {
  std::string path;  // on the host
  std::string kind;  // "put_back", "undone" or "lost"
  uint64_t count = 0;
};

struct Receipt {
  Strings command;
  Outcome outcome;
  std::map<std::string, std::string> backend;  // "name", and what identifies an engine
  Enforced enforced;
  Usage usage;
  std::optional<NetworkLog> network;  // unset where nothing watched, as with --net host
  std::optional<Policy> policy;       // resolved; written as its digest
  std::optional<std::vector<Denial>> denials;
  std::vector<GuardEvent> guard_events;
  bool interrupted = false;  // by Ctrl-C at the caller's terminal; not written
  int asked_to_end = 0;      // by this signal, even if the command took it; not written
};

// Returns what to tell the user about the outcome, or "" if the command simply ended.
std::string describe_outcome(const Receipt& receipt);

// Whether programs ask for this host by themselves, for updates or statistics, and carry on
// without it.
bool is_background_host(std::string_view name);

}  // namespace cordon
