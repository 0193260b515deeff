#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "policy/address.hpp"

// A sandbox's name server, which forwards nothing. "No such name" makes a client give up at once;
// with no answer at all, npm retries for over a minute.
namespace cordon {

// Gives the addresses of a name, if it exists. The name is in lower case and has no trailing dot.
using NameSource = std::function<std::vector<IpAddress>(const std::string& name)>;

// Returns the reply to a DNS packet, or nothing if it is not a query.
std::optional<std::string> dns_reply(std::string_view packet, const NameSource& source);

// Answers one waiting query.
void answer_look_up(int socket, const NameSource& source);
// Says that there is no such name, and notes the name among the first few.
void refuse_look_up(int socket, Strings& names);

}  // namespace cordon
