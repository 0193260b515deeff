#include "host/certificates.hpp"

#include "base/text.hpp"

namespace cordon {
namespace {

constexpr std::string_view kJksStart = "\xfe\xed\xfe\xed", kJceksStart = "\xce\xce\xce\xce";
// These are object identifiers, as DER writes them.
constexpr std::string_view kPkcs7Data = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";
constexpr std::string_view kPkcs12Bag = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01";
constexpr std::string_view kJksKey = "\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01";

}  // namespace

bool holds_certificates(std::string_view content) {
  constexpr size_t kPkcs12Header = 32;
  return content.find("CERTIFICATE-----") != kNotFound || content.starts_with(kJksStart) ||
         (content.starts_with('\x30') && content.find(kPkcs7Data) < kPkcs12Header);
}

// keytool and OpenSSL encrypt a key, but not the label that says what it is.
bool holds_a_key(std::string_view content) {
  const auto has = [&](std::string_view mark) { return content.find(mark) != kNotFound; };
  // The bags of a plain key, an encrypted key and a secret.
  const auto has_bag = [&](const char* kind) { return has(concat(kPkcs12Bag, kind)); };
  return has("PRIVATE KEY") || has(kJksKey) || content.starts_with(kJceksStart) ||
         has_bag("\x01") || has_bag("\x02") || has_bag("\x05");
}

}  // namespace cordon
