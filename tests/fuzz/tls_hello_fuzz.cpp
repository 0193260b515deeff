#include "fuzz.hpp"
#include "network/proxy/tls_hello.hpp"

// More bytes never change a decision.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const TlsHello whole = parse_tls_hello(as_text(data, size));
  const TlsHello start = parse_tls_hello(as_text(data, size - size / 4));
  must_hold(start.state == TlsHello::kIncomplete ||
            (start.state == whole.state && start.server_name == whole.server_name));
  return 0;
}
