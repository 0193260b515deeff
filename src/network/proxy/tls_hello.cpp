#include "network/proxy/tls_hello.hpp"

#include <cstdint>

namespace cordon {
namespace {

constexpr size_t kHandshakeRecord = 22, kClientHello = 1, kServerNameExtension = 0;

// Reading past the end gives zeros and sets a flag that nested readers share.
class Reader {
 public:
  Reader(std::string_view bytes, bool& overrun) : bytes_(bytes), overrun_(overrun) {}

  bool has_more() const { return !bytes_.empty() && !overrun_; }
  std::string_view rest() const { return bytes_; }

  std::string_view take(size_t count) {
    overrun_ = overrun_ || count > bytes_.size();
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(taken.size());
    return taken;
  }
  size_t number(size_t width) {
    size_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }
  // Reads a field that starts with its length.
  Reader field(size_t width) { return {take(number(width)), overrun_}; }

 private:
  std::string_view bytes_;
  bool& overrun_;
};

TlsHello parse_body(std::string_view body) {
  bool overrun = false;
  Reader hello(body, overrun);
  hello.take(2 + 32);  // the version and the random bytes
  hello.field(1);      // the session
  hello.field(2);      // the cipher suites
  hello.field(1);      // the compression methods
  TlsHello result{TlsHello::kComplete};
  Reader extensions = hello.has_more() ? hello.field(2) : hello;
  while (extensions.has_more()) {
    const size_t type = extensions.number(2);
    Reader extension = extensions.field(2);
    if (type != kServerNameExtension) continue;
    // With two names, the server might heed the one that was not checked.
    if (!result.server_name.empty()) return {TlsHello::kMalformed};
    Reader names = extension.field(2);
    names.take(1);
    result.server_name = names.field(2).rest();
    if (result.server_name.empty() || names.has_more() || extension.has_more()) {
      return {TlsHello::kMalformed};
    }
  }
  return overrun || hello.has_more() ? TlsHello{TlsHello::kMalformed} : result;
}

}  // namespace

TlsHello parse_tls_hello(std::string_view stream) {
  bool cut_short = false;
  Reader records(stream, cut_short);
  std::string handshake;
  size_t least_size = stream.size() + 1;
  while (records.has_more()) {
    if (records.number(1) != kHandshakeRecord) return {TlsHello::kMalformed};
    records.take(2);
    const Reader record = records.field(2);
    if (cut_short) break;
    if (!record.has_more()) return {TlsHello::kMalformed};
    handshake += record.rest();

    bool more_to_come = false;
    Reader message(handshake, more_to_come);
    if (message.number(1) != kClientHello) return {TlsHello::kMalformed};
    const size_t size = message.number(3);
    if (more_to_come) continue;
    const std::string_view body = message.take(size);
    if (!more_to_come) return parse_body(body);
    least_size = stream.size() - records.rest().size() + size - body.size();
  }
  return {TlsHello::kIncomplete, "", least_size};
}

}  // namespace cordon
