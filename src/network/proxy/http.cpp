#include "network/proxy/http.hpp"

#include <charconv>
#include <utility>

#include "base/base64.hpp"

namespace cordon {
namespace {

bool is_token(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_token_character);
}

bool has_control_character(std::string_view text) {
  return std::any_of(text.begin(), text.end(),
                     [](char byte) { return static_cast<uint8_t>(byte) < ' ' && byte != '\t'; });
}

std::string_view without_return(std::string_view line) {
  return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

bool read_target(RequestHead& head) {
  head.path = head.target;
  if (head.method == "CONNECT") {
    head.authority = Endpoint::parse(head.target);
    return head.authority && head.authority->port != 0;
  }
  if (head.target.starts_with('/') || head.target == "*") return true;
  const std::string scheme = lowercase(head.target.substr(0, head.target.find('/') + 2));
  head.is_https = scheme == "https://";
  if (scheme != "http://" && !head.is_https) return false;
  const std::string_view rest = head.target.substr(scheme.size());
  const size_t path = std::min(rest.find_first_of("/?"), rest.size());
  head.path = rest.substr(path);
  head.authority = Endpoint::parse(rest.substr(0, path));
  if (head.authority && head.authority->port == 0) head.authority->port = head.is_https ? 443 : 80;
  return head.authority.has_value();
}

bool read_request_line(std::string_view line, RequestHead& head) {
  const size_t first = line.find(' ');
  const size_t last = line.rfind(' ');
  if (first == last) return false;
  head.method = line.substr(0, first);
  head.target = line.substr(first + 1, last - first - 1);
  head.version = line.substr(last + 1);
  return is_token(head.method) && head.target.find_first_of(" \t") == kNotFound &&
         (head.version == "HTTP/1.1" || head.version == "HTTP/1.0") && read_target(head);
}

bool read_host_and_framing(RequestHead& head) {
  bool framed = false;
  for (const auto& [name, value, line] : head.headers) {
    if (name == "host") {
      if (head.host || !(head.host = Endpoint::parse(value))) return false;
    } else if (name == "content-length") {
      const auto length = parse_unsigned(value);
      if (std::exchange(framed, true) || !length || *length > INT64_MAX) return false;
      head.content_length = *length;
    } else if (name == "transfer-encoding") {
      head.chunked = lowercase(value) == "chunked" && head.version == "HTTP/1.1";
      if (std::exchange(framed, true) || !head.chunked) return false;
    }
  }
  return true;
}

}  // namespace

std::string_view RequestHead::find(std::string_view name) const {
  for (const Header& header : headers) {
    if (header.name == name) return header.value;
  }
  return {};
}

bool is_token_character(char byte) {
  return byte > ' ' && byte < 0x7f &&
         std::string_view("\"(),/:;<=>?@[\\]{}").find(byte) == kNotFound;
}

size_t head_length(std::string_view bytes, size_t searched) {
  for (size_t at = bytes.find('\n', searched); at != kNotFound; at = bytes.find('\n', at + 1)) {
    if (without_return(bytes.substr(0, at)).ends_with('\n')) return at + 1;
  }
  return 0;
}

std::optional<RequestHead> parse_request_head(std::string_view head) {
  RequestHead parsed;
  for (const auto whole_line : split(head, '\n')) {
    const std::string_view line = without_return(whole_line);
    if (has_control_character(line)) return {};
    if (parsed.method.empty()) {
      if (!read_request_line(line, parsed)) return {};
    } else if (!line.empty()) {
      const size_t colon = line.find(':');
      if (colon == kNotFound || !is_token(line.substr(0, colon))) return {};
      parsed.headers.push_back(
          {lowercase(line.substr(0, colon)), trim(line.substr(colon + 1)), line});
    }
  }
  if (parsed.method.empty() || !read_host_and_framing(parsed)) return {};
  return parsed;
}

std::optional<uint64_t> parse_chunk_size(std::string_view line) {
  if (!line.ends_with("\r\n")) return {};
  line.remove_suffix(2);
  uint64_t size = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), size, 16);
  const std::string_view rest = trim(line.substr(end - line.data()));
  if (error != std::errc() || size > INT64_MAX || has_control_character(line) ||
      !(rest.empty() || rest.starts_with(';'))) {
    return {};
  }
  return size;
}

std::optional<unsigned> parse_status(std::string_view bytes) {
  const auto words = split(without_return(bytes.substr(0, bytes.find('\n'))), ' ');
  if (words.size() < 2 || !words[0].starts_with("HTTP/1.") || words[1].size() != 3) return {};
  return parse_unsigned(words[1]);
}

std::string basic_authorization(std::string_view credentials) {
  return "Basic " + base64(credentials);
}

std::string http_error(std::string_view status, std::string_view message) {
  const std::string body = concat("cordon: ", message, "\n");
  return concat("HTTP/1.1 ", status, "\r\nConnection: close\r\nContent-Type: text/plain\r\n",
                status.starts_with("407") ? "Proxy-Authenticate: Basic realm=\"cordon\"\r\n" : "",
                "Content-Length: ", body.size(), "\r\n\r\n", body);
}

}  // namespace cordon
