#include "supervise/name_server.hpp"

#include <sys/socket.h>

#include <array>

namespace cordon {
namespace {

constexpr size_t kHeader = 12;
constexpr size_t kLongestLabel = 63, kLongestName = 253;
constexpr size_t kMostNoted = 32;

}  // namespace

std::optional<DnsQuestion> parse_dns_question(std::string_view packet) {
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(packet[at]); };
  // A standard query with one question.
  if (packet.size() <= kHeader || (byte(2) & 0xf8) != 0 || byte(4) != 0 || byte(5) != 1) return {};
  std::string name;
  size_t at = kHeader;
  for (; byte(at) != 0; at += 1 + byte(at)) {
    if (byte(at) > kLongestLabel || at + 1 + byte(at) >= packet.size()) return {};
    const std::string_view label = packet.substr(at + 1, byte(at));
    if (label.find('.') != std::string_view::npos) return {};
    name += concat(name.empty() ? "" : ".", label);
  }
  if (at + 5 > packet.size() || name.size() > kLongestName) return {};
  return DnsQuestion{lowercase(name), static_cast<uint16_t>(byte(at + 1) << 8 | byte(at + 2)),
                     at + 5};
}

std::string dns_reply(std::string_view packet, const DnsQuestion& question, bool name_exists,
                      uint8_t answers) {
  std::string reply(packet.substr(0, question.end));
  reply[2] = static_cast<char>(0x84 | (reply[2] & 1));  // an authoritative response
  reply[3] = static_cast<char>(0x80 | (name_exists ? 0 : 3));
  reply.replace(6, 6, {0, static_cast<char>(answers), 0, 0, 0, 0});
  return reply;
}

void refuse_look_up(int socket, Strings& names) {
  std::array<char, 512> buffer;
  sockaddr_storage client{};
  socklen_t length = sizeof client;
  auto* address = reinterpret_cast<sockaddr*>(&client);
  const ssize_t got =
      recvfrom(socket, buffer.data(), buffer.size(), MSG_DONTWAIT, address, &length);
  const std::string_view packet(buffer.data(), got > 0 ? got : 0);
  const auto question = parse_dns_question(packet);
  if (!question) return;
  const std::string reply = dns_reply(packet, *question, false);
  sendto(socket, reply.data(), reply.size(), MSG_DONTWAIT, address, length);
  const std::string& name = question->name;
  // Single labels and reverse look-ups are programs probing, not hosts that anyone would allow.
  if (name.find('.') != std::string::npos && !name.ends_with(".arpa") &&
      names.size() < kMostNoted && !contains(names, name)) {
    names.push_back(name);
  }
}

}  // namespace cordon
