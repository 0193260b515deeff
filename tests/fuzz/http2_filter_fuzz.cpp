#include <nghttp2/nghttp2.h>

#include "filtered_connection.hpp"

namespace {

using Fields = std::map<std::string, std::string>;

int note_field(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
               const uint8_t* value, size_t value_size, uint8_t, void* fields) {
  (*static_cast<Fields*>(fields))[std::string(as_text(name, name_size))] =
      as_text(value, value_size);
  return 0;
}

int check_request(nghttp2_session*, const nghttp2_frame* frame, void* argument) {
  Fields fields = std::exchange(*static_cast<Fields*>(argument), {});
  if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
    must_hold(cordon::lowercase(fields[":authority"]).find("a.test") != std::string::npos);
    must_hold(FilteredConnection::is_allowed(fields[":method"], fields[":path"]));
  }
  return 0;
}

}  // namespace

// The server gets only requests that the rules allow, and the client never gets the secret.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FilteredConnection connection;
  const auto filter = cordon::make_http2_filter(connection.gate);
  const std::string_view settings("\0\0\0\4\0\0\0\0\0", 9);
  filter->from_client(cordon::concat(NGHTTP2_CLIENT_MAGIC, settings));
  filter->from_server(settings);
  connection.play(*filter, as_text(data, size));
  must_hold(connection.to_client.find(FilteredConnection::kSecret) == std::string::npos);

  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session* server = nullptr;
  Fields fields;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, note_field);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, check_request);
  nghttp2_session_server_new(&server, callbacks, &fields);
  const std::string& sent = connection.to_server;
  nghttp2_session_mem_recv(server, reinterpret_cast<const uint8_t*>(sent.data()), sent.size());
  nghttp2_session_del(server);
  nghttp2_session_callbacks_del(callbacks);
  return 0;
}
