#pragma once

#include <memory>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace cordon {

// SHA-256 at the speed of the CPU's own instructions, for bulk data. Link sha256_dep.
class Sha256 {
 public:
  Sha256();
  ~Sha256();

  void add(std::string_view bytes);
  // Ends the hash.
  std::string hex();

 private:
  std::unique_ptr<SHA256state_st> state_;
};

std::string sha256_hex(std::string_view bytes);

}  // namespace cordon
