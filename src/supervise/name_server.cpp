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
  // It has to be a standard query with one question.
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
    const std::span<const uint8_t> bytes = address.wire();
    // A record points to the question's name, and has the type, class IN and 60 seconds to live.
    reply += {'\xc0', kHeader, 0, static_cast<char>(question->type), 0, 1, 0, 0, 0, 60, 0};
    (reply += static_cast<char>(bytes.size())).append(bytes.begin(), bytes.end());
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
