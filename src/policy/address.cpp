#include "policy/address.hpp"

#include <arpa/inet.h>

#include <cstring>
#include <vector>

namespace cordon {
namespace {

using enum AddressScope;

struct Range {
  Range(const char* first, unsigned own_bits, AddressScope its_scope = kNoHost)
      : start(IpAddress::parse(first).value_or(IpAddress())),
        bits(own_bits + (start.is_v4() ? 96 : 0)),
        scope(its_scope) {}

  bool holds(const IpAddress& address) const {
    const unsigned whole = bits / 8;
    return std::memcmp(address.bytes.data(), start.bytes.data(), whole) == 0 &&
           (bits % 8 == 0 || (address.bytes[whole] ^ start.bytes[whole]) >> (8 - bits % 8) == 0);
  }

  IpAddress start;
  unsigned bits;
  AddressScope scope;
};

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return {};
  const bool is_v6 = text.find(':') != std::string_view::npos;
  std::array<uint8_t, 16> raw{};
  if (inet_pton(is_v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), raw.data()) != 1) return {};
  return from_bytes(raw.data(), is_v6 ? 16 : 4);
}

IpAddress IpAddress::from_bytes(const void* data, size_t size) {
  IpAddress address;
  address.bytes[10] = address.bytes[11] = 0xff;
  std::memcpy(address.bytes.data() + address.bytes.size() - size, data, size);
  return address;
}

bool IpAddress::is_v4() const {
  return std::memcmp(bytes.data(), "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) == 0;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, wire().data(), buffer.data(), buffer.size());
}

IpAddress IpAddress::plus(uint16_t count) const {
  IpAddress later = *this;
  const unsigned low = (bytes[14] << 8 | bytes[15]) + count;
  later.bytes[14] = static_cast<uint8_t>(low >> 8);
  later.bytes[15] = static_cast<uint8_t>(low);
  return later;
}

IpAddress unwrapped(const IpAddress& address) {
  static const Range nat64("64:ff9b::", 96), six_to_four("2002::", 16);
  if (nat64.holds(address)) return IpAddress::from_bytes(&address.bytes[12], 4);
  return six_to_four.holds(address) ? IpAddress::from_bytes(&address.bytes[2], 4) : address;
}

AddressScope scope_of(const IpAddress& address) {
  // From IANA's registries of special-purpose addresses. The first match counts.
  static const std::vector<Range> ranges{
      {"100.100.100.200", 32, kLinkLocal},
      {"168.63.129.16", 32, kLinkLocal},
      {"169.254.0.0", 16, kLinkLocal},
      {"192.0.0.0", 24, kLinkLocal},
      {"0.0.0.0", 8, kNoHost},
      {"224.0.0.0", 4, kNoHost},
      {"255.255.255.255", 32, kNoHost},
      {"127.0.0.0", 8, kLoopback},
      {"10.0.0.0", 8, kPrivate},
      {"100.64.0.0", 10, kPrivate},
      {"172.16.0.0", 12, kPrivate},
      {"192.0.2.0", 24, kPrivate},
      {"192.168.0.0", 16, kPrivate},
      {"198.18.0.0", 15, kPrivate},
      {"198.51.100.0", 24, kPrivate},
      {"203.0.113.0", 24, kPrivate},
      {"240.0.0.0", 4, kPrivate},
      {"0.0.0.0", 0, kPublic},
      {"::1", 128, kLoopback},
      {"fd00:42::42", 128, kLinkLocal},
      {"fd00:c1::a9fe:a9fe", 128, kLinkLocal},
      {"fd00:ec2::", 32, kLinkLocal},
      {"fd20:ce::254", 128, kLinkLocal},
      {"fe80::", 10, kLinkLocal},
      {"fc00::", 7, kPrivate},
      {"fec0::", 10, kPrivate},
      {"64:ff9b:1::", 48, kPrivate},
      {"2001::", 23, kPrivate},
      {"2001:db8::", 32, kPrivate},
      {"3fff::", 20, kPrivate},
      {"2000::", 3, kPublic},
  };
  if (const IpAddress inner = unwrapped(address); inner != address) return scope_of(inner);
  for (const Range& range : ranges) {
    if (range.holds(address)) return range.scope;
  }
  return kNoHost;
}

}  // namespace cordon
