#include <nghttp2/nghttp2.h>

#include <list>

#include "network/intercept/http_filter.hpp"
#include "network/proxy/http.hpp"

namespace cordon {
namespace {

// A sender gets more window only as its bytes are passed on, so these bound what is held.
constexpr int32_t kStreamWindow = 2 << 20, kConnectionWindow = 32 << 20;
constexpr uint32_t kMostStreams = 100;
constexpr size_t kMostExchanges = 1000, kMostQueuedFrames = 10'000;

// One direction of an exchange: a request or its reply.
struct Http2Message {
  HttpFields fields;  // of the head that is arriving, and then the trailers
  size_t field_bytes = 0;
  std::string content;
  size_t sent = 0;        // of `content`
  size_t unconsumed = 0;  // bytes for which the sender has had no new window
  bool has_head = false, has_ended = false;

  bool is_drained() const { return sent == content.size(); }
};

struct Http2Exchange {
  int32_t client_stream = 0, server_stream = 0;  // 0: not open
  Http2Message request, reply;
  ReplyScrubber scrubber;
  bool admits_body = false, is_head = false;
  bool is_stream = true;    // the reply has no stated length
  bool is_cut_off = false;  // nothing more of the request or of the server's reply is passed on
  std::list<Http2Exchange>::iterator place;
};

std::vector<nghttp2_nv> name_values(HttpFields& fields) {
  std::vector<nghttp2_nv> list;
  list.reserve(fields.size());
  for (auto& [name, value, has_secret] : fields) {
    // In the compression table, a secret could be guessed from the size of later frames.
    list.push_back({reinterpret_cast<uint8_t*>(name.data()),
                    reinterpret_cast<uint8_t*>(value.data()), name.size(), value.size(),
                    static_cast<uint8_t>(has_secret ? NGHTTP2_NV_FLAG_NO_INDEX : 0)});
  }
  return list;
}

std::string value_of_field(const HttpFields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &HttpField::name);
  return found == fields.end() ? "" : found->value;
}

// The relay is a server to the client, and a client to the server. nghttp2 checks each message
// against the rules of HTTP/2, and that its length is the one that it stated.
class Http2Filter : public HttpFilter {
 public:
  explicit Http2Filter(RequestGate& gate) : gate_(gate) { produce(); }

  bool wants_from_client() const override { return true; }
  bool wants_from_server() const override { return true; }
  void from_client(std::string_view bytes) override { receive(client_.get(), bytes); }
  void from_server(std::string_view bytes) override { receive(server_.get(), bytes); }

  void client_ended() override {
    has_client_ended_ = true;
    produce();
  }

  // Replies that have arrived whole are still delivered.
  void server_ended(bool /*is_reset*/) override {
    has_server_ended_ = true;
    stop_taking_requests();
    for (auto next = exchanges_.begin(); next != exchanges_.end();) {
      on_close(server_.get(), *next++, NGHTTP2_INTERNAL_ERROR);
    }
    produce();
  }

  void produce() override {
    // What is sent to one side gives new window to the other.
    for (bool moved = true; moved && state == State::kOpen;) {
      moved = !has_server_ended_ && send(server_.get(), to_server);
      moved = send(client_.get(), to_client) || moved;
    }
    if (state != State::kOpen) return;
    if (!has_server_ended_ && is_over(server_.get())) return server_ended(false);
    if (is_over(client_.get()) || (has_client_ended_ && !holds_upload())) state = State::kFinished;
  }

  bool holds_upload() const override {
    return std::ranges::any_of(exchanges_, [](const Http2Exchange& exchange) {
      return exchange.server_stream != 0 && !exchange.is_cut_off && !exchange.request.is_drained();
    });
  }

  bool wants_tick() const override {
    return gate_.has_secrets() && std::ranges::any_of(exchanges_, waits_for_tick);
  }

  void tick() override {
    for (Http2Exchange& exchange : exchanges_) {
      if (!waits_for_tick(exchange)) continue;
      exchange.scrubber.tick(exchange.reply.content);
      nghttp2_session_resume_data(client_.get(), exchange.client_stream);
    }
    produce();
  }

 private:
  using Session = std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)>;

  static bool waits_for_tick(const Http2Exchange& exchange) {
    return exchange.is_stream && !exchange.is_cut_off && exchange.reply.is_drained() &&
           exchange.scrubber.wants_tick();
  }

  static bool is_over(nghttp2_session* session) {
    return nghttp2_session_want_read(session) == 0 && nghttp2_session_want_write(session) == 0;
  }

  // Makes a callback of a method, since no exception may cross nghttp2.
  template <auto Method, typename Result, typename... Arguments>
  static Result call(nghttp2_session* session, Arguments... arguments, void* self) try {
    return (static_cast<Http2Filter*>(self)->*Method)(session, arguments...);
  } catch (const std::exception&) {
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  Session make_session(bool faces_client) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* made = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      using Frame = const nghttp2_frame*;
      using Bytes = const uint8_t*;
      nghttp2_session_callbacks_set_on_begin_headers_callback(
          callbacks, call<&Http2Filter::on_begin_fields, int, Frame>);
      nghttp2_session_callbacks_set_on_header_callback(
          callbacks,
          call<&Http2Filter::on_field, int, Frame, Bytes, size_t, Bytes, size_t, uint8_t>);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
          callbacks, call<&Http2Filter::on_content, int, uint8_t, int32_t, Bytes, size_t>);
      nghttp2_session_callbacks_set_on_frame_recv_callback(
          callbacks, call<&Http2Filter::on_frame, int, Frame>);
      nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(
          callbacks, call<&Http2Filter::on_invalid_frame, int, Frame, int>);
      nghttp2_session_callbacks_set_on_stream_close_callback(
          callbacks, call<&Http2Filter::on_stream_close, int, int32_t, uint32_t>);
      nghttp2_option_set_no_auto_window_update(options, 1);
      nghttp2_option_set_no_closed_streams(options, 1);
      (faces_client ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&made, callbacks,
                                                                                 this, options);
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    Session session(made, nghttp2_session_del);
    const std::array<nghttp2_settings_entry, 3> settings{
        {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMostStreams},
         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow},
         {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
    if (!made || nghttp2_submit_settings(made, 0, settings.data(), faces_client ? 2 : 3) != 0 ||
        nghttp2_session_set_local_window_size(made, 0, 0, kConnectionWindow) != 0) {
      throw std::bad_alloc();
    }
    return session;
  }

  void receive(nghttp2_session* session, std::string_view bytes) {
    if (state != State::kOpen) return;
    const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
    if (nghttp2_session_mem_recv(session, data, bytes.size()) < 0 ||
        nghttp2_session_get_outbound_queue_size(session) > kMostQueuedFrames) {
      state = State::kBroken;
    }
    produce();
  }

  bool send(nghttp2_session* session, std::string& out) {
    const size_t before = out.size();
    while (out.size() < kEnoughOutput) {
      const uint8_t* data = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session, &data);
      if (size < 0) state = State::kBroken;
      if (size <= 0) break;
      out.append(reinterpret_cast<const char*>(data), size);
    }
    return out.size() > before;
  }

  bool faces_client(const nghttp2_session* session) const { return session == client_.get(); }

  Http2Exchange* exchange_of(const nghttp2_session* session, int32_t stream) {
    const auto& open = faces_client(session) ? by_client_stream_ : by_server_stream_;
    const auto found = open.find(stream);
    return found == open.end() ? nullptr : found->second;
  }

  Http2Message& sent_by(const nghttp2_session* session, Http2Exchange& exchange) const {
    return faces_client(session) ? exchange.request : exchange.reply;
  }

  int on_begin_fields(nghttp2_session* session, const nghttp2_frame* frame) {
    if (!faces_client(session) || frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    if (exchanges_.size() >= kMostExchanges) return NGHTTP2_ERR_CALLBACK_FAILURE;
    const auto place = exchanges_.insert(exchanges_.end(), {.client_stream = frame->hd.stream_id});
    place->place = place;
    by_client_stream_[frame->hd.stream_id] = &*place;
    return 0;
  }

  int on_field(nghttp2_session* session, const nghttp2_frame* frame, const uint8_t* name,
               size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/) {
    constexpr size_t kCostOfField = 32;
    Http2Exchange* exchange = exchange_of(session, frame->hd.stream_id);
    if (!exchange || exchange->is_cut_off) return 0;
    Http2Message& message = sent_by(session, *exchange);
    message.field_bytes += name_size + value_size + kCostOfField;
    if (message.field_bytes > kLongestHead) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    HttpField field{{reinterpret_cast<const char*>(name), name_size},
                    {reinterpret_cast<const char*>(value), value_size}};
    if (!faces_client(session)) {
      gate_.mask(field.name);
      gate_.mask(field.value);
    }
    message.fields.push_back(std::move(field));
    return 0;
  }

  int on_content(nghttp2_session* session, uint8_t /*flags*/, int32_t stream, const uint8_t* data,
                 size_t size) {
    Http2Exchange* exchange = exchange_of(session, stream);
    if (exchange && faces_client(session) && !exchange->is_cut_off && !exchange->admits_body) {
      gate_.deny("the body of a GET or HEAD request");
      reset(*exchange);
    }
    if (!exchange || exchange->is_cut_off ||
        (faces_client(session) && exchange->server_stream == 0)) {
      return nghttp2_session_consume(session, stream, size) == 0 ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    Http2Message& message = sent_by(session, *exchange);
    message.unconsumed += size;
    if (faces_client(session)) {
      message.content += bytes;
    } else {
      exchange->scrubber.add(bytes, message.content);
    }
    return 0;
  }

  int on_frame(nghttp2_session* session, const nghttp2_frame* frame) {
    const uint8_t type = frame->hd.type;
    if (type == NGHTTP2_GOAWAY && !faces_client(session)) stop_taking_requests();
    Http2Exchange* exchange = exchange_of(session, frame->hd.stream_id);
    if (!exchange || exchange->is_cut_off || (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA)) {
      return 0;
    }
    Http2Message& message = sent_by(session, *exchange);
    message.has_ended = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (!message.has_head) {
      message.field_bytes = 0;
      HttpFields head = std::exchange(message.fields, {});
      faces_client(session) ? forward_request(*exchange, head) : forward_reply(*exchange, head);
    } else if (!faces_client(session)) {
      if (message.has_ended) exchange->scrubber.end(message.content);
      nghttp2_session_resume_data(client_.get(), exchange->client_stream);
    } else if (std::ranges::all_of(message.fields, [&](const auto& field) {
                 return gate_.admits_trailer(field);
               })) {
      nghttp2_session_resume_data(server_.get(), exchange->server_stream);
    } else {
      gate_.deny("the rest of a request with a malformed body");
      reset(*exchange);
    }
    return 0;
  }

  int on_invalid_frame(nghttp2_session* session, const nghttp2_frame* frame, int error) {
    if (faces_client(session) && frame->hd.type == NGHTTP2_HEADERS &&
        (error == NGHTTP2_ERR_HTTP_HEADER || error == NGHTTP2_ERR_HTTP_MESSAGING)) {
      gate_.deny("what is not a well-formed HTTP request");
    }
    return 0;
  }

  void forward_request(Http2Exchange& exchange, const HttpFields& head) {
    exchange.request.has_head = true;
    const std::string length = value_of_field(head, "content-length");
    HttpRequest request{.method = value_of_field(head, ":method"),
                        .target = value_of_field(head, ":path"),
                        .announces_body = !length.empty() && length != "0"};
    for (const HttpField& field : head) {
      if (field.name == ":authority" || field.name == "host") {
        request.hosts.push_back(field.value);
      } else if (!field.name.starts_with(':') && field.name != "proxy-authorization") {
        request.fields.push_back(field);
      }
    }
    exchange.is_head = request.method == "HEAD";
    if (has_server_ended_ || nghttp2_session_check_request_allowed(server_.get()) == 0) {
      return reset(exchange, NGHTTP2_REFUSED_STREAM);
    }
    if (const auto denial = gate_.admit(request)) return answer(exchange, "403", *denial);
    exchange.admits_body = gate_.admits_body(request.method);
    exchange.scrubber = gate_.make_scrubber();
    request.fields.insert(request.fields.begin(), {{":method", request.method},
                                                   {":scheme", "https"},
                                                   {":authority", request.hosts.front()},
                                                   {":path", request.target}});
    const auto list = name_values(request.fields);
    const int32_t stream =
        nghttp2_submit_request(server_.get(), nullptr, list.data(), list.size(),
                               exchange.request.has_ended ? nullptr : &provider_, nullptr);
    if (stream < 0) return reset(exchange, NGHTTP2_REFUSED_STREAM);
    exchange.server_stream = stream;
    by_server_stream_[stream] = &exchange;
  }

  void forward_reply(Http2Exchange& exchange, HttpFields& head) {
    const auto list = name_values(head);
    if (value_of_field(head, ":status").starts_with('1')) {
      if (nghttp2_session_get_outbound_queue_size(client_.get()) > kMostStreams) return;
      nghttp2_submit_headers(client_.get(), 0, exchange.client_stream, nullptr, list.data(),
                             list.size(), nullptr);
      return;
    }
    const auto can_scrub = [&](const HttpField& field) { return gate_.can_scrub(field); };
    if (!exchange.reply.has_ended && !exchange.is_head && !std::ranges::all_of(head, can_scrub)) {
      return answer(exchange, "502",
                    gate_.fail("a compressed reply unasked, which cannot be searched for secrets"));
    }
    exchange.reply.has_head = true;
    exchange.is_stream = value_of_field(head, "content-length").empty();
    if (nghttp2_submit_response(client_.get(), exchange.client_stream, list.data(), list.size(),
                                exchange.reply.has_ended ? nullptr : &provider_) != 0) {
      reset(exchange);
    }
  }

  void cut_off(Http2Exchange& exchange) {
    if (std::exchange(exchange.is_cut_off, true) || exchange.server_stream == 0) return;
    nghttp2_submit_rst_stream(server_.get(), 0, exchange.server_stream, NGHTTP2_CANCEL);
  }

  void reset(Http2Exchange& exchange, uint32_t code = NGHTTP2_INTERNAL_ERROR) {
    cut_off(exchange);
    if (exchange.client_stream == 0) return;
    nghttp2_submit_rst_stream(client_.get(), 0, exchange.client_stream, code);
  }

  void answer(Http2Exchange& exchange, const char* status, std::string_view message) {
    cut_off(exchange);
    exchange.reply.content = concat("cordon: ", message, "\n");
    exchange.reply.has_head = exchange.reply.has_ended = true;
    HttpFields head{{":status", status}, {"content-type", "text/plain"}};
    const auto list = name_values(head);
    nghttp2_submit_response(client_.get(), exchange.client_stream, list.data(), list.size(),
                            exchange.is_head ? nullptr : &provider_);
  }

  // Gives `session` more of what the other side has sent.
  ssize_t provide(nghttp2_session* session, int32_t stream, uint8_t* into, size_t most,
                  uint32_t* flags, nghttp2_data_source* /*source*/) {
    Http2Exchange* exchange = exchange_of(session, stream);
    const bool is_reply = faces_client(session);
    if (!exchange || (!is_reply && exchange->is_cut_off)) return NGHTTP2_ERR_DEFERRED;
    Http2Message& message = is_reply ? exchange->reply : exchange->request;
    const size_t size = message.content.copy(reinterpret_cast<char*>(into), most, message.sent);
    message.sent += size;
    if (message.sent > message.content.size() / 2) {
      message.content.erase(0, std::exchange(message.sent, 0));
    }
    give_window(*exchange, message, std::min(size, message.unconsumed));
    if (!message.is_drained() || !message.has_ended) {
      return size == 0 ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(size);
    }
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (const auto trailers = name_values(message.fields); !trailers.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      if (nghttp2_submit_trailer(session, stream, trailers.data(), trailers.size()) != 0) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
      }
    }
    return static_cast<ssize_t>(size);
  }

  void give_window(const Http2Exchange& exchange, Http2Message& message, size_t size) {
    const bool is_reply = &message == &exchange.reply;
    nghttp2_session* sender = is_reply ? server_.get() : client_.get();
    const int32_t stream = is_reply ? exchange.server_stream : exchange.client_stream;
    message.unconsumed -= size;
    nghttp2_session_consume_connection(sender, size);
    if (stream != 0) nghttp2_session_consume_stream(sender, stream, size);
  }

  // The server takes no more of it. The rest is read and dropped, since some clients take a reset
  // for a failure and miss the reply.
  void drop_request(Http2Exchange& exchange) {
    give_window(exchange, exchange.request, exchange.request.unconsumed);
    exchange.request.content.clear();
    exchange.request.sent = 0;
  }

  int on_stream_close(nghttp2_session* session, int32_t stream, uint32_t code) {
    if (Http2Exchange* exchange = exchange_of(session, stream)) on_close(session, *exchange, code);
    return 0;
  }

  void on_close(const nghttp2_session* session, Http2Exchange& exchange, uint32_t code) {
    if (faces_client(session)) {
      by_client_stream_.erase(std::exchange(exchange.client_stream, 0));
      const bool is_whole =
          code == NGHTTP2_NO_ERROR && exchange.request.has_ended && exchange.reply.has_ended;
      if (!is_whole) cut_off(exchange);
    } else if (by_server_stream_.erase(std::exchange(exchange.server_stream, 0)) > 0) {
      drop_request(exchange);
      if (!exchange.reply.has_ended) {
        reset(exchange, code == NGHTTP2_NO_ERROR ? uint32_t{NGHTTP2_INTERNAL_ERROR} : code);
      }
    }
    if (exchange.client_stream != 0 || exchange.server_stream != 0) return;
    drop_request(exchange);
    give_window(exchange, exchange.reply, exchange.reply.unconsumed);
    exchanges_.erase(exchange.place);
  }

  void stop_taking_requests() {
    if (std::exchange(has_said_goodbye_, true)) return;
    nghttp2_submit_goaway(client_.get(), 0, nghttp2_session_get_last_proc_stream_id(client_.get()),
                          NGHTTP2_NO_ERROR, nullptr, 0);
  }

  RequestGate& gate_;
  std::list<Http2Exchange> exchanges_;
  std::map<int32_t, Http2Exchange*> by_client_stream_, by_server_stream_;
  const nghttp2_data_provider provider_{.read_callback =
                                            call<&Http2Filter::provide, ssize_t, int32_t, uint8_t*,
                                                 size_t, uint32_t*, nghttp2_data_source*>};
  const Session client_ = make_session(true), server_ = make_session(false);
  bool has_client_ended_ = false, has_server_ended_ = false, has_said_goodbye_ = false;
};

}  // namespace

std::unique_ptr<HttpFilter> make_http2_filter(RequestGate& gate) {
  return std::make_unique<Http2Filter>(gate);
}

}  // namespace cordon
