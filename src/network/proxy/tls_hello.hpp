#pragma once

#include <string>
#include <string_view>

namespace cordon {

struct TlsHello {
  enum { kIncomplete, kMalformed, kComplete } state;
  std::string server_name;  // empty if the client sent none
  size_t least_size = 0;    // if it is incomplete: no shorter stream can hold all of it
};

// Reads the ClientHello at the start of a stream, however it is cut into records.
TlsHello parse_tls_hello(std::string_view stream);

}  // namespace cordon
