#pragma once

#include <map>
#include <string>

#include "host/resolver.hpp"

namespace cordon {

// ssh refuses an included file that belongs to neither root nor its user, and inside, root's files
// belong to nobody. This finds those that the system's configuration includes, and gives their text
// by real path. It leaves out any that not all users may read, or that ssh refuses on the host too.
std::map<std::string, std::string> read_ssh_includes(Resolver& resolver);

}  // namespace cordon
