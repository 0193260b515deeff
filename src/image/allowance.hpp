#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace cordon {

// How much one import may still decompress: 1 GiB, and 1,000 times what it has been given. That is
// about the most that gzip can pack, so only an archive that is nearly all filler runs out.
class Allowance {
 public:
  void earn(uint64_t given) { left_ += static_cast<double>(given) * 1000; }

  void spend(uint64_t bytes) {
    left_ -= static_cast<double>(bytes);
    if (left_ >= 0) return;
    throw Refusal("the image unpacks to more than 1,000 times its own size, and more than 1 GiB",
                  "if that is meant, import it uncompressed");
  }

 private:
  double left_ = 1 << 30;
};

}  // namespace cordon
