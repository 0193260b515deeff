#include "supervise/name_server.hpp"

namespace cordon {
namespace {

constexpr size_t kHeader = 12;
constexpr size_t kLongestLabel = 63, kLongestName = 253;
constexpr size_t kMostNoted = 32;
constexpr uint16_t kTypeA = 1, kTypeAaaa = 28;
constexpr uint8_t kServerFailure = 2, kNoSuchName = 3;

std::string empty_reply(std::string_view packet, const DnsQuestion& question, uint8_t code) {
  std::string reply(packet.substr(0, question.end));
  reply[2] = static_cast<char>(0x84 | (reply[2] & 1));  // an authoritative response
  reply[3] = static_cast<char>(0x80 | code);
  return reply.replace(6, 6, 6, '\0');
}

}  // namespace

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

std::optional<std::string> dns_reply(std::string_view packet, const NameSource& source) {
  const auto question = parse_dns_question(packet);
  if (!question) return {};
  const std::vector<IpAddress> addresses = source(question->name);
  std::string reply = empty_reply(packet, *question, addresses.empty() ? kNoSuchName : 0);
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

std::string dns_reply_from(std::string_view packet, const DnsQuestion& question,
                           std::string_view real) {
  const auto byte = [&](size_t at) {
    return at < real.size() ? static_cast<uint8_t>(real[at]) : 0;
  };
  size_t end = question.end;
  for (int left = byte(6) << 8 | byte(7); left > 0 && end <= real.size(); --left) {
    while (byte(end) != 0 && byte(end) <= int{kLongestLabel}) end += 1 + byte(end);
    // The name ends in a zero or a pointer. Ten bytes follow, and the last two are a length.
    end += byte(end) == 0 ? 11 : 12;
    end += byte(end - 2) << 8 | byte(end - 1);
  }
  if (end > real.size()) return empty_reply(packet, question, kServerFailure);
  std::string reply = empty_reply(packet, question, byte(3) & 0xf);
  reply.replace(6, 2, real.substr(6, 2));
  return reply.append(real.substr(question.end, end - question.end));
}

Datagram::Datagram(int socket) : socket_(socket) {
  iovec data{bytes_.data(), bytes_.size()};
  msghdr message = header(data);
  bytes_.resize(std::max<ssize_t>(recvmsg(socket, &message, MSG_DONTWAIT), 0));
  sender_size_ = message.msg_namelen;
  control_size_ = message.msg_controllen;
}

void Datagram::answer(std::string reply) {
  iovec data{reply.data(), reply.size()};
  const msghdr message = header(data);
  sendmsg(socket_, &message, MSG_DONTWAIT);
}

msghdr Datagram::header(iovec& data) {
  return {.msg_name = &sender_,
          .msg_namelen = static_cast<socklen_t>(sender_size_),
          .msg_iov = &data,
          .msg_iovlen = 1,
          .msg_control = control_.data(),
          .msg_controllen = control_size_};
}

void refuse_look_up(int socket, Strings& names) {
  Datagram query(socket);
  const auto reply = dns_reply(query.bytes(), [&](const std::string& name) {
    // Single labels and reverse look-ups are programs probing, not hosts that anyone would allow.
    if (name.find('.') != kNotFound && !name.ends_with(".arpa") && names.size() < kMostNoted &&
        !contains(names, name)) {
      names.push_back(name);
    }
    return std::vector<IpAddress>();
  });
  if (reply) query.answer(*reply);
}

}  // namespace cordon
