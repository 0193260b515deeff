#pragma once

#include <string>

#include "host/git/facts.hpp"
#include "workspace/changes/changes.hpp"

namespace cordon {

struct HarmlessChanges {
  Changes changes;
  Strings notices;  // one for each path that stays as it is
};

// The changes, less those to what the host's git obeys or to the way there. The command's version
// of each such file or folder becomes a new NAME.made-in-sandbox.
HarmlessChanges set_obeyed_aside(const Changes& changes, const std::string& workspace,
                                 const GitFacts& git);

}  // namespace cordon
