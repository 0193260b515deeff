// EVP takes a millisecond to start, and brings all of libcrypto into a static program.
#define OPENSSL_SUPPRESS_DEPRECATED
#include "base/digest.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {

Hasher::Hasher(Kind kind) : kind_(kind) {
  kind_ == kSha1 ? SHA1_Init(&sha1_) : SHA256_Init(&sha256_);
}

Hasher& Hasher::add(std::string_view bytes) {
  kind_ == kSha1 ? SHA1_Update(&sha1_, bytes.data(), bytes.size())
                 : SHA256_Update(&sha256_, bytes.data(), bytes.size());
  return *this;
}

Hasher& Hasher::add_file(int fd, uint64_t size) {
  std::array<char, 65536> buffer;
  while (size > 0) {
    const size_t wanted = std::min<uint64_t>(size, buffer.size());
    const size_t got = check(retry([&] { return read(fd, buffer.data(), wanted); }), "read a file");
    if (got == 0) break;
    add({buffer.data(), got});
    size -= got;
  }
  return *this;
}

Digest Hasher::finish() {
  Digest digest{};
  auto* bytes = reinterpret_cast<unsigned char*>(digest.data());
  kind_ == kSha1 ? SHA1_Final(bytes, &sha1_) : SHA256_Final(bytes, &sha256_);
  return digest;
}

std::string Hasher::finish_hex() {
  return hex(finish()).substr(0, 2 * size_t{kind_ == kSha1 ? SHA_DIGEST_LENGTH : sizeof(Digest)});
}

std::string hex(const Digest& digest) {
  return hex(std::string_view(digest.data(), digest.size()));
}

std::string sha256_hex(std::string_view bytes) { return Hasher().add(bytes).finish_hex(); }

std::string digest_text(std::string_view bytes) { return "sha256:" + sha256_hex(bytes); }

}  // namespace cordon
