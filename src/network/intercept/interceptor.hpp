#pragma once

#include "host/caller.hpp"

//                    connections, as two sockets              counts and denials
//   relay's process ──────────────────────────► interceptor ────────────────────► supervisor
//
// The interceptor is the one process that holds secrets and the authority's key. The relay decides
// where a connection may go and makes it, so the interceptor needs no right but to use the sockets
// that it is given.
namespace cordon {

struct InterceptorChannels {
  int supervisor;   // gets the authority's certificate, as one word in base64
  int connections;  // the relay's
  int journal;
};

// Call it in a new process, which ends with the relay.
[[noreturn]] void become_interceptor(const Policy::Network& network, const Caller& caller,
                                     InterceptorChannels channels);

// Overwrites this process's copy of the secrets' values.
void forget_host_secrets(const Policy::Network& network);

}  // namespace cordon
