#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

// The name server of a sandbox with no way out. "No such name" makes a client give up at once;
// with no answer at all, npm retries for over a minute.
namespace cordon {

struct DnsQuestion {
  std::string name;  // in lower case, without a trailing dot
  uint16_t type;
  size_t end;  // where the question ends in the packet
};
std::optional<DnsQuestion> parse_dns_question(std::string_view packet);

// The header and question of a reply. `answers` records are to follow it.
std::string dns_reply(std::string_view packet, const DnsQuestion& question, bool name_exists,
                      uint8_t answers = 0);

// Answers one waiting query, and notes its name among the first few.
void refuse_look_up(int socket, Strings& names);

}  // namespace cordon
