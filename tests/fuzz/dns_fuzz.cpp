#include "fuzz.hpp"
#include "network/proxy/sockets.hpp"
#include "supervise/name_server.hpp"

// A reply answers the query that it was made for, fits a datagram, and is not itself answered.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const auto source = [](const std::string&) { return loopback_addresses(); };
  const std::string_view query = as_text(data, size);
  if (const auto reply = dns_reply(query, source)) {
    must_hold(reply->starts_with(query.substr(0, 2)) && reply->size() <= 512);
    must_hold(!dns_reply(*reply, source));
  }
  // The same bytes serve as a real server's reply.
  if (const auto question = parse_dns_question(query)) {
    must_hold(dns_reply_from(query, *question, query).size() <= size);
  }
  return 0;
}
