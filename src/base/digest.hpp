#pragma once

#ifdef __APPLE__
#define COMMON_DIGEST_FOR_OPENSSL  // the system's own functions, under OpenSSL's names
#include <CommonCrypto/CommonDigest.h>
#else
#include <openssl/sha.h>
#endif

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace cordon {

using Digest = std::array<char, SHA256_DIGEST_LENGTH>;

// Hashes bulk data with the CPU's own instructions. The small `cordon` program does not link it.
class Hasher {
 public:
  // SHA-1 is only for the names of git's objects.
  enum Kind { kSha256, kSha1 };
  explicit Hasher(Kind kind = kSha256);

  Hasher& add(std::string_view bytes);
  // Reads until it has `size` bytes, or to the end.
  Hasher& add_file(int fd, uint64_t size);
  Digest finish();
  std::string finish_hex();

 private:
  Kind kind_;
  SHA256_CTX sha256_;
  SHA_CTX sha1_;
};

std::string hex(const Digest& digest);
std::string sha256_hex(std::string_view bytes);
// Returns "sha256:" and the hex digits.
std::string digest_text(std::string_view bytes);

}  // namespace cordon
