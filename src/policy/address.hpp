#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cordon {

// An IPv4 address is held in its IPv4-mapped form, so that the two spellings are one value.
struct IpAddress {
  std::array<uint8_t, 16> bytes{};

  // Takes dotted decimal or IPv6 without brackets, and none of inet_aton's other spellings.
  static std::optional<IpAddress> parse(std::string_view text);
  // Takes 4 or 16 bytes in network order.
  static IpAddress from_bytes(const void* data, size_t size);

  bool is_v4() const;
  // Returns the 4 or 16 bytes that go on the wire.
  std::span<const uint8_t> wire() const { return std::span(bytes).subspan(is_v4() ? 12 : 0); }
  std::string text() const;
  // Returns the address `count` after this one, within its /16 (or /112).
  IpAddress plus(uint16_t count) const;
  bool operator==(const IpAddress&) const = default;
};

enum class AddressScope {
  kPublic,
  kLoopback,
  kPrivate,
  kLinkLocal,  // and the other addresses where clouds serve a machine's credentials
  kNoHost,     // unspecified, multicast or reserved
};

// Returns the IPv4 address that one of NAT64 or 6to4 stands for, and any other as it is.
IpAddress unwrapped(const IpAddress& address);
// An IPv6 address that stands for an IPv4 one has that one's scope.
AddressScope scope_of(const IpAddress& address);

}  // namespace cordon
