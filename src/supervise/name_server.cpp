#include "supervise/name_server.hpp"

#include <sys/socket.h>

#include <array>

namespace cordon {
namespace {

constexpr size_t kHeader = 12;
constexpr size_t kLongestLabel = 63, kLongestName = 253;
constexpr size_t kMostNoted = 32;
constexpr uint16_t kTypeA = 1, kTypeAaaa = 28;

struct DnsQuestion {
  std::string name;
  uint16_t type;
  size_t end;  // where the question ends in the packet
};

std::optional<DnsQuestion> parse_dns_question(std::string_view packet) {
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(packet[at]); };
  // A standard query with one question.
  if (packet.size() <= kHeader || (byte(2) & 0xf8) != 0 || byte(4) != 0 || byte(5) != 1) return {};
  std::string name;
  size_t at = kHeader;
  for (; byte(at) != 0; at += 1 + byte(at)) {
    if (byte(at) > kLongestLabel || at + 1 + byte(at) >= packet.size()) return {};
    const std::string_view label = packet.substr(at + 1, byte(at));
    if (label.find('.') != kNotFound) return {};
    name += concat(name.empty() ? "" : ".", label);
  }
  if (at + 5 > packet.size() || name.size() > kLongestName) return {};
  return DnsQuestion{lowercase(name), static_cast<uint16_t>(byte(at + 1) << 8 | byte(at + 2)),
                     at + 5};
}

std::string address_record(uint16_t type, std::span<const uint8_t> address) {
  // A pointer to the question's name, the type, class IN, 60 seconds to live, and the length.
  std::string record{'\xc0', kHeader, 0, static_cast<char>(type), 0, 1, 0, 0, 0, 60, 0};
  record += static_cast<char>(address.size());
  return record.append(address.begin(), address.end());
}

}  // namespace

std::optional<std::string> dns_reply(std::string_view packet, const NameSource& source) {
  const auto question = parse_dns_question(packet);
  if (!question) return {};
  const std::vector<IpAddress> addresses = source(question->name);
  std::string reply(packet.substr(0, question->end));
  reply[2] = static_cast<char>(0x84 | (reply[2] & 1));  // an authoritative response
  reply[3] = static_cast<char>(0x80 | (addresses.empty() ? 3 : 0));
  reply.replace(6, 6, 6, '\0');
  for (const IpAddress& address : addresses) {
    if (question->type != (address.is_v4() ? kTypeA : kTypeAaaa)) continue;
    reply += address_record(question->type, address.wire());
    ++reply[7];
  }
  return reply;
}

void answer_look_up(int socket, const NameSource& source) {
  std::array<char, 512> buffer;
  sockaddr_storage client{};
  socklen_t length = sizeof client;
  auto* address = reinterpret_cast<sockaddr*>(&client);
  const ssize_t got =
      recvfrom(socket, buffer.data(), buffer.size(), MSG_DONTWAIT, address, &length);
  if (const auto reply = dns_reply(std::string_view(buffer.data(), got > 0 ? got : 0), source)) {
    sendto(socket, reply->data(), reply->size(), MSG_DONTWAIT, address, length);
  }
}

void refuse_look_up(int socket, Strings& names) {
  answer_look_up(socket, [&](const std::string& name) {
    // Single labels and reverse look-ups are programs probing, not hosts that anyone would allow.
    if (name.find('.') != kNotFound && !name.ends_with(".arpa") && names.size() < kMostNoted &&
        !contains(names, name)) {
      names.push_back(name);
    }
    return std::vector<IpAddress>();
  });
}

}  // namespace cordon
