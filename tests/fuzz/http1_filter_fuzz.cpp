#include "filtered_connection.hpp"
#include "network/intercept/http1_message.hpp"
#include "network/proxy/http.hpp"

// The server gets only requests that the rules allow, and the client never gets the secret.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  FilteredConnection connection;
  connection.play(*make_http1_filter(connection.gate, /*is_proxy=*/false), as_text(data, size));
  // What follows an upgrade is for reply_scrubber_fuzz.cpp.
  const std::string_view replies = connection.to_client;
  const size_t upgrade = replies.find(" 101");
  must_hold(replies.substr(0, upgrade).find(FilteredConnection::kSecret) == kNotFound);
  for (std::string_view sent = connection.to_server; !sent.empty();) {
    const size_t length = head_length(sent);
    const auto head = parse_request_head(sent.substr(0, length));
    if (!head || !head->host || head->host->host != "a.test") std::abort();
    must_hold(FilteredConnection::is_allowed(head->method, head->target));
    if (upgrade != kNotFound && !head->find("upgrade").empty()) break;
    sent.remove_prefix(length);
    auto body =
        head->chunked ? BodyReader::in_chunks() : BodyReader::of_length(head->content_length);
    while (!sent.empty() && !body.is_done()) {
      body.read(sent);
      must_hold(!body.is_malformed());
    }
  }
  return 0;
}
