#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/hosts.hpp"

// This reads enough of HTTP/1 to tell where each request goes and where it ends. It is strict: what
// two servers could read in two ways is not read at all.
namespace cordon {

inline constexpr size_t kLongestHead = size_t{64} << 10;

// Its views point into the parsed text.
struct RequestHead {
  struct Header {
    std::string name;  // in lower case
    std::string_view value, line;
  };

  std::string_view method, target, version;
  std::vector<Header> headers;
  std::optional<Endpoint> authority;  // of a CONNECT, or of a target that is a whole URL
  std::string_view path;              // the target without its scheme and authority
  std::optional<Endpoint> host;       // from the Host header
  uint64_t content_length = 0;
  bool chunked = false;
  bool is_https = false;  // the target is an https:// URL

  // Returns the first value of the header with this lower-case name, or nothing.
  std::string_view find(std::string_view name) const;
};

bool is_token_character(char byte);

// Returns the length of the head that `bytes` starts with, its empty line included, or 0 if more is
// to come. The first `searched` bytes are known not to hold all of it.
size_t head_length(std::string_view bytes, size_t searched = 0);
std::optional<RequestHead> parse_request_head(std::string_view head);
// Returns the size in a chunk's first line, which ends in CRLF.
std::optional<uint64_t> parse_chunk_size(std::string_view line);
// Returns the status code of the response that `bytes` starts with.
std::optional<unsigned> parse_status(std::string_view bytes);

// Returns the value of an Authorization header for USER:PASSWORD.
std::string basic_authorization(std::string_view credentials);
// Returns a whole response of the relay's own, after which it closes the connection.
std::string http_error(std::string_view status, std::string_view message);

}  // namespace cordon
