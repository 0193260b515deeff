#include "base/file.hpp"
#include "runner/pool/system.hpp"

namespace cordon {

size_t usable_cpus() { return std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L); }

void part_from_pool(const std::vector<int>& kept) {
  for (const auto& name : list_folder("/dev/fd")) {
    const int number = static_cast<int>(parse_unsigned(name).value_or(0));
    if (!contains(kept, number)) close(number);
  }
}

}  // namespace cordon
