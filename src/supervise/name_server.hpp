#pragma once

#include <sys/socket.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "policy/address.hpp"

// This is a sandbox's name server. "No such name" makes a client give up sooner than no
// answer at all does.
namespace cordon {

struct DnsQuestion {
  std::string name;  // in lower case, with no trailing dot
  uint16_t type;
  size_t end;  // where the question ends in the packet
};

// Returns nothing if the packet is not a query.
std::optional<DnsQuestion> parse_dns_question(std::string_view packet);

// Gives the addresses of a name, if it exists. The name is in lower case and has no trailing dot.
using NameSource = std::function<std::vector<IpAddress>(const std::string& name)>;

// Returns the reply to a DNS packet, or nothing if it is not a query.
std::optional<std::string> dns_reply(std::string_view packet, const NameSource& source);

// Returns a reply with a real server's answers to the same question. It leaves out the real
// addresses that may follow them, since those lead nowhere in a sandbox.
std::string dns_reply_from(std::string_view packet, const DnsQuestion& question,
                           std::string_view real);

// Takes one waiting datagram, which can be answered later.
class Datagram {
 public:
  explicit Datagram(int socket);

  const std::string& bytes() const { return bytes_; }
  // If the socket reports packet information, this comes from the address that was asked.
  void answer(std::string reply);

 private:
  msghdr header(iovec& data);

  int socket_;
  std::string bytes_ = std::string(512, '\0');
  sockaddr_storage sender_{};
  alignas(cmsghdr) std::array<char, 64> control_{};
  size_t sender_size_ = sizeof sender_, control_size_ = sizeof control_;
};

// Says that there is no such name, and notes the name among the first few.
void refuse_look_up(int socket, Strings& names);

}  // namespace cordon
