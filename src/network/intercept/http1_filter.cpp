#include <charconv>

#include "network/intercept/http1_message.hpp"
#include "network/intercept/http_filter.hpp"
#include "network/intercept/websocket_scrubber.hpp"
#include "network/proxy/http.hpp"

namespace cordon {
namespace {

void append_content(std::string_view content, bool is_chunked, std::string& out) {
  if (content.empty()) return;
  if (!is_chunked) return void(out += content);
  std::array<char, 16> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), content.size(), 16).ptr);
  out.append("\r\n").append(content).append("\r\n");
}

// Moves bytes to `head` until that is whole, and returns whether it is.
bool collect_head(std::string& head, std::string_view& bytes) {
  while (head.empty() && (bytes.starts_with('\r') || bytes.starts_with('\n')))
    bytes.remove_prefix(1);
  while (!bytes.empty() && head.size() <= kLongestHead) {
    const size_t taken = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    head += bytes.substr(0, taken);
    bytes.remove_prefix(taken);
    if (head.ends_with("\n\r\n") || head.ends_with("\n\n")) return head.size() <= kLongestHead;
  }
  return false;
}

bool upgrades_to_websocket(const HttpFields& fields) {
  const auto is_upgrade = [](const HttpField& field) { return field.is("upgrade"); };
  const auto first = std::ranges::find_if(fields, is_upgrade);
  return std::ranges::count_if(fields, is_upgrade) == 1 && lowercase(first->value) == "websocket";
}

void ask_to_close(HttpFields& fields) {
  std::erase_if(fields, [](const HttpField& field) { return field.is("connection"); });
  fields.push_back({"Connection", "close"});
}

HttpRequest request_of(const RequestHead& head) {
  HttpRequest request{.method = std::string(head.method),
                      .target = std::string(head.path),
                      .announces_body = head.chunked || head.content_length > 0};
  if (head.authority && !head.path.starts_with('/')) request.target.insert(0, "/");
  for (const auto& [name, value, line] : head.headers) {
    if (name == "host") request.hosts.emplace_back(value);
    if (name == "proxy-authorization" || name == "proxy-connection") continue;
    request.fields.push_back({std::string(line.substr(0, name.size())), std::string(value)});
  }
  if (head.authority && head.host) request.hosts.push_back(head.authority->text());
  return request;
}

// It reads a request only when the one before has been answered. So the relay's own answers come in
// order, and nothing that follows an upgrade passes unless the server has agreed to it.
class Http1Filter : public HttpFilter {
 public:
  Http1Filter(RequestGate& gate, bool is_proxy) : gate_(gate), is_last_(is_proxy) {}

  bool wants_from_client() const override {
    return early_.size() < kLongestHead && to_server.size() < kEnoughOutput;
  }
  bool wants_from_server() const override { return to_client.size() < kEnoughOutput; }
  bool holds_upload() const override { return !early_.empty(); }

  void from_client(std::string_view bytes) override {
    if (early_.empty()) read_requests(bytes);
    if (state == State::kOpen) early_ += bytes;
  }

  void from_server(std::string_view bytes) override {
    while (state == State::kOpen && !bytes.empty()) {
      if (is_upgraded_) {
        pass_frames(std::exchange(bytes, {}));
      } else if (!awaits_reply_) {
        end_unless_uploading();  // some servers say 408 before they close an idle connection
      } else if (reply_body_) {
        read_reply_body(bytes);
      } else {
        read_reply_head(bytes);
      }
    }
    std::string_view early = early_;
    read_requests(early);
    early_.erase(0, early_.size() - early.size());
    if (has_client_ended_) client_ended();
  }

  // A client may finish sending, and still wait for its answers.
  void client_ended() override {
    has_client_ended_ = true;
    if (state != State::kOpen || !early_.empty()) return;
    ends_to_server = true;
    if (request_body_ || (!awaits_reply_ && !is_upgraded_)) end_unless_uploading();
  }

  void server_ended(bool is_reset) override {
    if (state != State::kOpen) return;
    if (reply_body_ && reply_body_->ends_at_close() && !is_reset) end_reply();
    state = reply_body_ ? State::kBroken : State::kFinished;
  }

  bool wants_tick() const override {
    return websocket_ ? websocket_->wants_tick()
                      : reply_body_ && is_stream_ && scrubber_.wants_tick();
  }

  void tick() override {
    if (!wants_tick()) return;
    if (websocket_) return websocket_->tick(to_client);
    std::string content;
    scrubber_.tick(content);
    append_content(content, is_reply_chunked_, to_client);
  }

 private:
  void end_unless_uploading() { state = request_body_ ? State::kBroken : State::kFinished; }

  void answer(std::string_view status, std::string_view message) {
    const std::string text = http_error(status, message);
    to_client += method_ == "HEAD" ? text.substr(0, head_length(text)) : text;
    state = State::kFinished;
  }
  void refuse(std::string_view message) { answer("403 Forbidden", message); }
  void fail(std::string_view what) { answer("502 Bad Gateway", gate_.fail(what)); }

  void read_requests(std::string_view& bytes) {
    while (state == State::kOpen && !bytes.empty()) {
      if (is_upgraded_) {
        to_server += std::exchange(bytes, {});
      } else if (request_body_) {
        read_request_body(*request_body_, bytes);
      } else if (awaits_reply_) {
        return;
      } else {
        read_request_head(bytes);
      }
    }
  }

  void read_request_head(std::string_view& bytes) {
    method_.clear();
    const bool is_whole = collect_head(request_head_, bytes);
    // The client of another protocol may be waiting for an answer to less than a head.
    const bool is_hopeless = request_head_.size() > kLongestHead ||
                             (!request_head_.empty() && !is_token_character(request_head_[0])) ||
                             request_head_.starts_with("SSH-");
    if (!is_whole && !is_hopeless) return;
    const std::string text = std::exchange(request_head_, {});
    const auto head = is_whole ? parse_request_head(text) : std::nullopt;
    if (!head) return refuse(gate_.deny("what is not a well-formed HTTP request"));

    method_ = head->method;
    HttpRequest request = request_of(*head);
    asked_to_upgrade_ =
        method_ == "GET" && !request.announces_body && upgrades_to_websocket(request.fields);
    // No other protocol could be checked. Clients that offer HTTP/2 this way carry on without it.
    std::erase_if(request.fields, [&](const HttpField& field) {
      return field.is("http2-settings") || (field.is("upgrade") && !asked_to_upgrade_);
    });
    if (const auto denial = gate_.admit(request)) return refuse(*denial);
    // A server that answers without reading a body may take that for the next request. One in
    // chunks, or one line of JSON, would be a malformed request and no more.
    const bool is_harmless = bytes.starts_with("{\"") && bytes.size() >= head->content_length &&
                             bytes.find_first_of("\r\n") >= head->content_length;
    if (gate_.is_restricted() && head->content_length > 0 && !is_harmless) {
      is_last_ = true;
      ask_to_close(request.fields);
    }
    to_server += concat(method_, " ", request.target, " ", head->version, "\r\n");
    append_fields(request.fields, to_server);
    awaits_reply_ = true;
    if (!request.announces_body) return;
    request_body_ =
        head->chunked ? BodyReader::in_chunks() : BodyReader::of_length(head->content_length);
  }

  void read_request_body(BodyReader& body, std::string_view& bytes) {
    append_content(body.read(bytes), body.is_chunked(), to_server);
    if (!body.is_done() && !body.is_malformed()) return;
    const auto is_admitted = [&](const HttpField& field) { return gate_.admits_trailer(field); };
    if (body.is_malformed() || !std::ranges::all_of(body.trailers(), is_admitted)) {
      gate_.deny("the rest of a request with a malformed body");
      state = State::kBroken;
      return;
    }
    if (body.is_chunked()) append_fields(body.trailers(), to_server += "0\r\n");
    request_body_.reset();
  }

  void read_reply_head(std::string_view& bytes) {
    if (!collect_head(reply_head_, bytes) && reply_head_.size() <= kLongestHead) return;
    const std::string text = std::exchange(reply_head_, {});
    auto head = text.size() <= kLongestHead ? parse_response_head(text) : std::nullopt;
    if (!head) return fail("what is not a well-formed HTTP reply");
    const bool is_final = head->status >= 200;
    const bool has_body = is_final && method_ != "HEAD" && head->status != 204 &&
                          head->status != 304 && head->content_length != 0U;
    const auto can_scrub = [&](const HttpField& field) { return gate_.can_scrub(field); };
    if (has_body && !std::ranges::all_of(head->fields, can_scrub)) {
      return fail("a compressed reply unasked, which cannot be searched for secrets");
    }
    if (head->status == 101) {
      if (!asked_to_upgrade_ || !upgrades_to_websocket(head->fields)) {
        return fail("an upgrade that was not asked for");
      }
      is_upgraded_ = true;
      if (gate_.has_secrets()) websocket_.emplace(gate_);
    }
    if (is_final && is_last_) ask_to_close(head->fields);
    std::string written = concat(head->status_line, "\r\n");
    append_fields(head->fields, written);
    gate_.mask(written);
    to_client += written;
    if (is_final) begin_reply_body(*head, has_body);
  }

  void begin_reply_body(const ResponseHead& head, bool has_body) {
    scrubber_ = gate_.make_scrubber();
    is_reply_chunked_ = has_body && head.chunked;
    is_stream_ = !head.content_length;
    if (!has_body) return end_reply();
    reply_body_ = head.chunked          ? BodyReader::in_chunks()
                  : head.content_length ? BodyReader::of_length(*head.content_length)
                                        : BodyReader::until_close();
  }

  void read_reply_body(std::string_view& bytes) {
    BodyReader& body = reply_body_.value();
    std::string chunk;
    while (!bytes.empty() && !body.is_done() && !body.is_malformed()) {
      const std::string_view content = body.read(bytes);
      if (!content.empty()) scrubber_.add(content, is_reply_chunked_ ? chunk : to_client);
    }
    append_content(chunk, is_reply_chunked_, to_client);
    if (body.is_done()) return end_reply();
    if (!body.is_malformed()) return;
    gate_.fail("a reply with a malformed body");
    state = State::kBroken;
  }

  void end_reply() {
    std::string rest;
    scrubber_.end(rest);
    append_content(rest, is_reply_chunked_, to_client);
    if (is_reply_chunked_ && reply_body_) {
      std::string trailers = "0\r\n";
      append_fields(reply_body_->trailers(), trailers);
      gate_.mask(trailers);
      to_client += trailers;
    }
    reply_body_.reset();
    awaits_reply_ = false;
    if (is_last_) state = State::kFinished;
  }

  void pass_frames(std::string_view bytes) {
    if (!websocket_) {
      to_client += bytes;
    } else if (!websocket_->add(bytes, to_client)) {
      gate_.fail("a WebSocket frame that cannot be searched for secrets");
      state = State::kBroken;
    }
  }

  RequestGate& gate_;
  bool is_last_;       // the connection ends with this exchange
  std::string early_;  // what the client has sent ahead of its turn
  std::string request_head_, reply_head_, method_;
  std::optional<BodyReader> request_body_, reply_body_;
  ReplyScrubber scrubber_;
  std::optional<WebSocketScrubber> websocket_;
  bool awaits_reply_ = false, is_reply_chunked_ = false;
  bool is_stream_ = false;  // the reply has no stated length, so the client may act on a part of it
  bool asked_to_upgrade_ = false, is_upgraded_ = false, has_client_ended_ = false;
};

class FailedFilter : public HttpFilter {
 public:
  explicit FailedFilter(std::string message) : message_(std::move(message)) {}

  bool wants_from_client() const override { return true; }
  bool wants_from_server() const override { return false; }
  void from_client(std::string_view /*bytes*/) override {
    if (state == State::kOpen) to_client = http_error("502 Bad Gateway", message_);
    state = State::kFinished;
  }
  void from_server(std::string_view /*bytes*/) override {}
  void client_ended() override { state = State::kFinished; }
  void server_ended(bool /*is_reset*/) override {}
  bool wants_tick() const override { return false; }
  void tick() override {}
  bool holds_upload() const override { return false; }

 private:
  const std::string message_;
};

}  // namespace

std::unique_ptr<HttpFilter> make_failed_filter(std::string message) {
  return std::make_unique<FailedFilter>(std::move(message));
}

std::unique_ptr<HttpFilter> make_http1_filter(RequestGate& gate, bool is_proxy) {
  return std::make_unique<Http1Filter>(gate, is_proxy);
}

}  // namespace cordon
