#include "base/file.hpp"
#include "supervise/forked_child.hpp"

namespace cordon {

void part_from_parent(const std::vector<int>& kept) {
  for (const auto& name : list_folder("/dev/fd")) {
    const int number = static_cast<int>(parse_unsigned(name).value_or(0));
    if (!contains(kept, number)) close(number);
  }
}

}  // namespace cordon
