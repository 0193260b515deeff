#include "network/proxy/inspector.hpp"

#include <array>
#include <utility>

#include "network/proxy/tls_hello.hpp"

namespace cordon {
namespace {

using namespace std::string_view_literals;

// Some server takes each of these for a space. Python's splits a line as Latin-1 text.
constexpr std::string_view kBlanks = " \t\r\n\v\f\x1c\x1d\x1e\x1f\x85\xa0";
constexpr std::string_view kOtherProtocol = "what is neither plain HTTP/1 nor TLS";

// A preamble may come before a connection's first request or TLS hello.
struct Preamble {
  std::string_view start;
  size_t size;
};
// PostgreSQL's clients ask for encryption with the first two. The third is version 2 of HAProxy's
// PROXY header, less the blanks that it starts with, and ends in the length of the rest.
constexpr std::array kPreambles{Preamble{"\0\0\0\x08\x04\xd2\x16\x2f"sv, 8},
                                Preamble{"\0\0\0\x08\x04\xd2\x16\x30"sv, 8},
                                Preamble{"\0\r\nQUIT\n"sv, 12}};

// Returns the preamble that `bytes` may turn out to start with, or null.
const Preamble* preamble_of(std::string_view bytes) {
  for (const Preamble& preamble : kPreambles) {
    if (preamble.start.starts_with(bytes.substr(0, preamble.start.size()))) return &preamble;
  }
  return nullptr;
}

bool is_tls_record_type(char byte) { return byte >= 20 && byte <= 23; }

// This is generous, so that what a lenient server would take for a request is read strictly.
bool looks_like_request_line(std::string_view line) {
  const std::string text = lowercase(line);
  for (size_t at = text.find("http/", 1); at != kNotFound; at = text.find("http/", at + 1)) {
    if (!is_token_character(text[at - 1]) && text[at - 1] != '/') return true;
  }
  return false;
}

// Removes the first word from `text`.
std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

// Servers also take a request with no version, or with another protocol's.
bool may_start_request(std::string_view line) {
  const std::string_view method = take_word(line);
  const std::string_view target = take_word(line);
  return method == "GET" || target == "*" || target.find('/') != kNotFound;
}

bool is_host_line(std::string_view line) {
  return line.size() > 4 && lowercase(line.substr(0, 4)) == "host" &&
         (line[4] == ':' || kBlanks.find(line[4]) != kNotFound);
}

// Returns what a lenient server could take for the host that a line names.
std::optional<std::string_view> host_named_in(std::string_view line) {
  if (is_host_line(line)) return trim(line.substr(5));
  std::string_view url = line;
  if (!looks_like_request_line(line)) {
    if (take_word(line).ends_with(':')) return {};  // another header
    url = take_word(line);
  }
  const size_t scheme = url.find("://");
  if (scheme == kNotFound) return {};
  url.remove_prefix(scheme + 3);
  url = url.substr(0, url.find_first_of("/? "));
  return url.substr(url.rfind('@') + 1);
}

// Java offers HTTP/2 this way, and carries on without it. Its requests could not be read.
bool offers_http2(const RequestHead::Header& header) {
  return header.name == "http2-settings" ||
         (header.name == "upgrade" && lowercase(header.value) == "h2c");
}

}  // namespace

Inspector Inspector::for_proxy() {
  Inspector inspector;
  inspector.state_ = State::kHead;
  inspector.is_proxy_ = true;
  return inspector;
}

void Inspector::set_destination(Destination destination) {
  destination_ = std::move(destination);
  if (destination_.forward_with) state_ = State::kHead;
}

std::optional<Inspector::Finding> Inspector::next(std::string& cleared) {
  while (!unread().empty() && step(cleared)) {
  }
  held_.erase(0, std::exchange(read_, 0));
  if (held_.empty()) held_.shrink_to_fit();
  return std::exchange(finding_, std::nullopt);
}

uint64_t Inspector::unchecked() const {
  if (!held_.empty()) return 0;
  return state_ == State::kOpaque ? UINT64_MAX : body_;
}

void Inspector::skip(uint64_t count) { body_ -= std::min(body_, count); }

bool Inspector::step(std::string& cleared) {
  if (body_ > 0 || state_ == State::kOpaque) {
    const size_t count = body_ > 0 ? std::min<uint64_t>(body_, unread().size()) : unread().size();
    pass(count, cleared);
    skip(count);
    return true;
  }
  switch (state_) {
    case State::kOpening:
      return read_opening(cleared);
    case State::kFirstLine:
      return read_first_line(cleared);
    case State::kOddLine:
      return read_odd_line(cleared);
    case State::kLines:
      return read_loose_line(cleared);
    case State::kTls:
      return read_tls_hello();
    case State::kHead:
      return read_head(cleared);
    default:
      return read_chunk_line(cleared);
  }
}

bool Inspector::read_opening(std::string& cleared) {
  const std::string_view bytes = unread();
  if (kBlanks.find(bytes[0]) != kNotFound) {
    pass(1, cleared);
    return true;
  }
  if (const Preamble* preamble = preamble_of(bytes)) {
    const size_t size = preamble->size;
    if (bytes.size() < size) return pass_unfinished_line(cleared);
    if (size > preamble->start.size()) {
      if (!admits_other_protocols()) return stop(Unreadable{kOtherProtocol});
      body_ = static_cast<uint8_t>(bytes[size - 2]) << 8 | static_cast<uint8_t>(bytes[size - 1]);
    }
    pass(size, cleared);
    return true;
  }
  const bool may_be_tls = is_tls_record_type(bytes[0]);
  if (may_be_tls && bytes.size() < 2) return false;
  const bool is_tls = may_be_tls && (bytes[1] == 3 || !admits_other_protocols());
  state_ = is_tls ? State::kTls : State::kFirstLine;
  in_first_word_ = true;
  searched_ = 0;
  return true;
}

// Hosts offer SSH on port 443 for clients behind firewalls.
bool Inspector::admits_other_protocols() const {
  const uint16_t port = destination_.target.port;
  return asked_to_upgrade_ || (port == 443 ? unread().starts_with("SSH-2.0-") : port != 80);
}

bool Inspector::read_first_line(std::string& cleared) {
  const std::string_view bytes = unread();
  for (size_t at = searched_; in_first_word_ && at < bytes.size(); ++at) {
    in_first_word_ = is_token_character(bytes[at]);
    if (!in_first_word_ && kBlanks.find(bytes[at]) == kNotFound) {
      if (!admits_other_protocols()) return stop(Unreadable{kOtherProtocol});
      state_ = State::kOddLine;
      searched_ = words_ = 0;
      return true;
    }
  }
  const size_t end = bytes.find('\n', searched_);
  if (end == kNotFound) {
    return admits_other_protocols() ? pass_unfinished_line(cleared)
                                    : wait_within_limit("an overlong HTTP request");
  }
  const std::string_view line = trim(bytes.substr(0, end));
  if (line == "PRI * HTTP/2.0") {
    if (!destination_.is_private) return stop(Unreadable{"HTTP/2 without TLS"});
    state_ = State::kOpaque;
  } else if (looks_like_request_line(line)) {
    if (line_was_cut_) return stop(Unreadable{"an overlong HTTP request"});
    state_ = State::kHead;
  } else if (!admits_other_protocols()) {
    return stop(Unreadable{kOtherProtocol});
  } else if (line.starts_with("PROXY ") && !may_start_request(line)) {
    state_ = State::kOpening;  // version 1 of HAProxy's header
    pass(end + 1, cleared);
  } else {
    state_ = line_was_cut_ || may_start_request(line) ? State::kLines : State::kOpaque;
    searched_ = 0;
  }
  return true;
}

// No HTTP method has these characters, so this is most likely a binary protocol, whose data must
// not be taken for headers. But a lenient server takes any first word, if a target and a version
// follow it.
bool Inspector::read_odd_line(std::string& cleared) {
  const std::string_view bytes = unread();
  const auto is_blank = [&](size_t at) { return kBlanks.find(bytes[at]) != kNotFound; };
  size_t at = searched_;
  for (; at < bytes.size() && words_ <= 3 && at <= kLongestHead; ++at) {
    if (bytes[at] == '\n' || (bytes[at] == '\r' && words_ == 3)) break;
    if (!is_blank(at) && (at == 0 || is_blank(at - 1))) ++words_;
  }
  const bool may_be_request = words_ <= 3 && at <= kLongestHead;
  if (may_be_request && at == bytes.size()) {
    cleared += bytes.substr(sent_);
    searched_ = sent_ = at;
    return false;
  }
  const bool is_request = may_be_request && looks_like_request_line(bytes.substr(0, at));
  state_ = is_request ? State::kLines : State::kOpaque;
  searched_ = 0;
  return true;
}

// This may be Redis or RTSP, or a request to a lenient web server. Nothing tells where such a
// request ends, so every line is read from here on.
bool Inspector::read_loose_line(std::string& cleared) {
  const std::string_view bytes = unread();
  if (kBlanks.find(bytes[0]) != kNotFound) {
    pass(1, cleared);
    return true;
  }
  const size_t end = bytes.find_first_of("\r\n", searched_);
  if (end == kNotFound) {
    // A server may take the end of the stream for the end of the line.
    return is_host_line(bytes) ? wait_within_limit("an overlong HTTP request")
                               : pass_unfinished_line(cleared);
  }
  if (const auto text = host_named_in(bytes.substr(0, end))) {
    const auto named = Endpoint::parse(*text);
    if (!named) return stop(Unreadable{"a malformed HTTP request"});
    if (!check_name(named)) return false;
  }
  pass(end + 1, cleared);
  return true;
}

// A client of another protocol may wait for an answer before it ends a line, so all but the line's
// end goes on at once.
bool Inspector::pass_unfinished_line(std::string& cleared) {
  const std::string_view bytes = unread();
  cleared += bytes.substr(sent_);
  if (bytes.size() > kLongestHead) {
    line_was_cut_ = true;
    consume(bytes.size() - kLongestHead / 2);
  }
  searched_ = sent_ = unread().size();
  return false;
}

bool Inspector::read_tls_hello() {
  if (unread().size() < std::min(least_hello_size_, kLongestHead)) return false;
  const TlsHello hello = parse_tls_hello(unread());
  least_hello_size_ = hello.least_size;
  if (hello.state == TlsHello::kIncomplete) return wait_within_limit("an overlong TLS hello");
  if (hello.state == TlsHello::kMalformed) return stop(Unreadable{"a malformed TLS hello"});
  if (!hello.server_name.empty()) {
    const auto name = canonical_host(hello.server_name);
    if (!check_name(name ? std::optional(Endpoint{*name}) : std::nullopt)) return false;
  }
  state_ = State::kOpaque;
  return true;
}

bool Inspector::read_head(std::string& cleared) {
  if (unread()[0] == '\r' || unread()[0] == '\n') {
    consume(1);
    return true;
  }
  const size_t length = head_length(unread(), searched_);
  if (length == 0) return wait_within_limit("an overlong HTTP request");
  const auto head = parse_request_head(unread().substr(0, length));
  if (!head) return stop(Unreadable{"a malformed HTTP request"});
  if (is_proxy_ && !is_routed(*head, length)) return false;
  if (head->is_https) return stop(Unreadable{"an https:// request without TLS"});
  if (head->method == "CONNECT") return stop(WrongName{head->authority});
  if (head->authority && !check_name(head->authority)) return false;
  if (head->host && !check_name(head->host)) return false;

  cleared += std::string_view(rewritten(*head)).substr(sent_);
  body_ = head->content_length;
  const std::string upgrade = lowercase(head->find("upgrade"));
  if (head->chunked) {
    state_ = State::kChunkSize;
  } else if (!upgrade.empty() && upgrade != "h2c" && !destination_.forward_with) {
    // The server may decline, so what follows is a new protocol only if it does not look like HTTP.
    state_ = State::kOpening;
    asked_to_upgrade_ = true;
  }
  consume(length);
  return true;
}

// Returns whether a request to the proxy is for the host that the connection already leads to.
bool Inspector::is_routed(const RequestHead& head, size_t length) {
  if (!head.authority) return stop(Unreadable{"a request to the proxy that names no host"});
  if (head.is_https) return stop(WantsTls{*head.authority});
  if (head.method != "CONNECT") {
    if (*head.authority == destination_.target) return true;
    sent_ = 0;  // the next server has had none of it
    return stop(Route{*head.authority, false});
  }
  consume(length);
  is_proxy_ = asked_to_upgrade_ = false;
  state_ = State::kOpening;
  return stop(Route{*head.authority, true});
}

bool Inspector::check_name(std::optional<Endpoint> named) {
  const std::string& host = destination_.target.host;
  if (named && (named->host == host || (is_loopback_host(named->host) && is_loopback_host(host)))) {
    return true;
  }
  if (named) named->port = destination_.target.port;
  return stop(WrongName{std::move(named)});
}

std::string Inspector::rewritten(const RequestHead& head) const {
  std::string target(head.target);
  // A line whose start has gone ahead has to stay as it is.
  if ((is_proxy_ && sent_ == 0) || destination_.forward_with) {
    const Endpoint origin{destination_.target.host,
                          destination_.target.port == 80 ? uint16_t{0} : destination_.target.port};
    target = concat(destination_.forward_with ? "http://" + origin.text() : "",
                    head.path.starts_with('/') ? "" : "/", head.path);
  }
  std::string text = concat(head.method, " ", target, " ", head.version, "\r\n");
  for (const auto& header : head.headers) {
    if (header.name == "proxy-authorization" || header.name == "proxy-connection") continue;
    if (!offers_http2(header)) text.append(header.line).append("\r\n");
  }
  if (destination_.forward_with && !destination_.forward_with->empty()) {
    text += concat("Proxy-Authorization: ", *destination_.forward_with, "\r\n");
  }
  return text + "\r\n";
}

bool Inspector::read_chunk_line(std::string& cleared) {
  const size_t end = unread().find('\n', searched_);
  if (end == kNotFound) return wait_within_limit("an overlong HTTP chunk");
  const std::string_view line = unread().substr(0, end + 1);
  const auto size = state_ == State::kChunkSize ? parse_chunk_size(line) : std::nullopt;
  if (size) {
    body_ = *size;
    state_ = *size == 0 ? State::kTrailer : State::kChunkEnd;
  } else if (state_ != State::kChunkSize && line == "\r\n") {
    state_ = state_ == State::kTrailer ? State::kHead : State::kChunkSize;
  } else if (state_ != State::kTrailer || line.find('\r') != line.size() - 2 ||
             line.find(':') == kNotFound || lowercase(line).starts_with("host")) {
    return stop(Unreadable{"a malformed HTTP chunk"});
  }
  pass(line.size(), cleared);
  return true;
}

void Inspector::consume(size_t count) {
  read_ += count;
  searched_ = sent_ = 0;
}

void Inspector::pass(size_t count, std::string& cleared) {
  const size_t sent = sent_;
  if (count > sent) cleared += unread().substr(sent, count - sent);
  consume(count);
  if (sent > count) sent_ = sent - count;
}

bool Inspector::stop(Finding finding) {
  finding_ = std::move(finding);
  return false;
}

bool Inspector::wait_within_limit(std::string_view what) {
  searched_ = unread().size();
  return searched_ > kLongestHead && stop(Unreadable{what});
}

}  // namespace cordon
