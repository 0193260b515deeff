#pragma once

#include <vector>

namespace cordon {

// For a child of Cordon's own that has just been forked. It closes every descriptor but `kept`, and
// is killed with its parent where the system can do that. Elsewhere it has to watch a channel.
void part_from_parent(const std::vector<int>& kept);

}  // namespace cordon
