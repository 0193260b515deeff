#include "network/intercept/certificate_files.hpp"

#include <array>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "network/intercept/openssl.hpp"

namespace cordon {
namespace {

constexpr std::array kSystemBundles{"/etc/ssl/certs/ca-certificates.crt",
                                    "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                    "/etc/ssl/cert.pem"};
constexpr std::string_view kPemStart = "-----BEGIN CERTIFICATE-----";
constexpr std::string_view kPemEnd = "-----END CERTIFICATE-----";
// A JKS file is this, a count of entries, the entries, and a checksum.
constexpr std::string_view kJksHeader{"\xfe\xed\xfe\xed\0\0\0\2", 8};
constexpr size_t kJksCountSize = 4;

std::string big_endian(uint64_t number, size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; number >>= 8) bytes[--size] = static_cast<char>(number);
  return bytes;
}

uint64_t from_big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

Strings certificates_in_pkcs12(std::string_view store) {
  // This is the identifier of a certificate, and the tag of what follows: two lengths of two bytes
  // with another tag between them, and then the certificate.
  constexpr std::string_view kMark = "\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01\xa0\x82";
  Strings certificates;
  for (size_t at = 0; (at = store.find(kMark)) != kNotFound;) {
    store.remove_prefix(at + kMark.size());
    if (store.size() < 6 || store.substr(2, 2) != "\x04\x82") continue;
    const std::string_view certificate = store.substr(6, from_big_endian(store.substr(4, 2)));
    certificates.emplace_back(certificate);
    store.remove_prefix(certificate.size());
  }
  return certificates;
}

std::string jks_entry(const std::string& alias, std::string_view certificate) {
  constexpr int kTrustedCertificate = 2;
  const auto text = [](std::string_view words) {
    return big_endian(words.size(), 2).append(words);
  };
  return concat(big_endian(kTrustedCertificate, 4), text(alias), /*date=*/big_endian(0, 8),
                text("X.509"), big_endian(certificate.size(), 4), certificate);
}

// The format prescribes these words. "changeit" is the password of every JDK's store.
std::string jks_checksum(std::string_view content) {
  std::string salt, digest(SHA_DIGEST_LENGTH, '\0');
  for (const char letter : std::string_view("changeit")) salt += {'\0', letter};
  salt += "Mighty Aphrodite";
  SHA_CTX hash;
  SHA1_Init(&hash);
  SHA1_Update(&hash, salt.data(), salt.size());
  SHA1_Update(&hash, content.data(), content.size());
  SHA1_Final(reinterpret_cast<uint8_t*>(digest.data()), &hash);
  return digest;
}

}  // namespace

std::string system_bundle_path() {
  for (const char* path : kSystemBundles) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

std::string read_certificate_file(const std::string& path, size_t room) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));
  if (!file) return "";
  const struct stat status = status_of(file.get());
  if (!S_ISREG(status.st_mode) || status.st_size > off_t{kLargestInput}) return "";
  std::string text(status.st_size + room, '\0');
  text.resize(check(read(file.get(), text.data(), status.st_size), "read", path));
  return text;
}

Strings certificates_in_pem(std::string_view text) {
  Strings certificates;
  for (size_t start = 0; (start = text.find(kPemStart)) != kNotFound;) {
    text.remove_prefix(start + kPemStart.size());
    const size_t end = text.find("-----");
    if (end == kNotFound || !text.substr(end).starts_with(kPemEnd)) continue;
    if (auto decoded = from_base64(text.substr(0, end)))
      certificates.push_back(std::move(*decoded));
  }
  return certificates;
}

std::string as_pem(std::string_view certificate) {
  constexpr size_t kLine = 64;
  const std::string digits = base64(certificate);
  std::string text = concat(kPemStart, "\n");
  for (size_t at = 0; at < digits.size(); at += kLine) text.append(digits, at, kLine).append("\n");
  return concat(text, kPemEnd, "\n");
}

std::string java_store_with(std::string store, std::string_view certificate) {
  Strings added;
  if (store.starts_with(kJksHeader) &&
      store.size() >= kJksHeader.size() + kJksCountSize + SHA_DIGEST_LENGTH) {
    store.resize(store.size() - SHA_DIGEST_LENGTH);
  } else {
    added = store.find(kPemStart) == kNotFound ? certificates_in_pkcs12(store)
                                               : certificates_in_pem(store);
    store = concat(kJksHeader, big_endian(0, kJksCountSize));
  }
  added.emplace_back(certificate);
  uint64_t count = from_big_endian(store.substr(kJksHeader.size(), kJksCountSize));
  for (const std::string& one : added) store += jks_entry(concat("cordon-", ++count), one);
  store.replace(kJksHeader.size(), kJksCountSize, big_endian(count, kJksCountSize));
  store += jks_checksum(store);
  return store;
}

}  // namespace cordon
