#include "network/intercept/authority.hpp"

#include <openssl/rand.h>
#include <sys/random.h>

#include <array>
#include <set>

#include "base/error.hpp"

namespace cordon {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMostIssued = 256;

// The tags of DER, and those that RFC 5280 gives to fields.
enum DerTag : uint8_t {
  kDerInteger = 0x02,
  kDerBits = 0x03,
  kDerOctets = 0x04,
  kDerIdentifier = 0x06,
  kDerText = 0x0c,
  kDerShortTime = 0x17,
  kDerLongTime = 0x18,
  kDerSequence = 0x30,
  kDerSet = 0x31,
  kKeyIdField = 0x80,
  kDnsNameField = 0x82,
  kAddressField = 0x87,
  kVersionField = 0xa0,
  kPermittedField = 0xa0,
  kExcludedField = 0xa1,
  kExtensionsField = 0xa3,
};
constexpr std::string_view kDerTrue = "\x01\x01\xff";

template <typename... Parts>
std::string der(DerTag tag, const Parts&... parts) {
  const std::string content = concat(parts...);
  std::string length;
  for (size_t left = content.size(); left > 0; left >>= 8) {
    length.insert(length.begin(), static_cast<char>(left));
  }
  if (content.size() > 127 || content.empty()) {
    length.insert(length.begin(), static_cast<char>(content.empty() ? 0 : 0x80 | length.size()));
  }
  return static_cast<char>(tag) + length + content;
}

std::string identifier_of(int object) {
  const ASN1_OBJECT* found = from_openssl(OBJ_nid2obj(object));
  return der(kDerIdentifier, std::string_view(reinterpret_cast<const char*>(OBJ_get0_data(found)),
                                              OBJ_length(found)));
}

std::string extension(int kind, std::string_view value, bool is_critical = false) {
  return der(kDerSequence, identifier_of(kind), is_critical ? kDerTrue : "",
             der(kDerOctets, value));
}

std::string common_name(std::string_view text) {
  return der(kDerSequence,
             der(kDerSet, der(kDerSequence, identifier_of(NID_commonName), der(kDerText, text))));
}

int fill_from_kernel(uint8_t* bytes, int count) {
  for (ssize_t got = 0; count > 0; bytes += got, count -= static_cast<int>(got)) {
    got = retry([&] { return getrandom(bytes, count, 0); });
    if (got <= 0) return 0;
  }
  return 1;
}

std::string random_bytes(int count) {
  std::string bytes(count, '\0');
  from_openssl(fill_from_kernel(reinterpret_cast<uint8_t*>(bytes.data()), count));
  return bytes;
}

// The loopback answers to all of its names.
Strings names_for(const std::string& host) {
  if (!HostPattern{"localhost"}.covers(host)) return {host};
  Strings names{"localhost", "127.0.0.1", "::1"};
  if (!contains(names, host)) names.push_back(host);
  return names;
}

std::string on_the_wire(const IpAddress& address) {
  return {address.wire().begin(), address.wire().end()};
}

// A name here also permits the names beneath it. A kind of name with no entry would be
// unrestricted.
std::string name_constraints(const std::vector<HostPattern>& hosts) {
  std::set<std::string> names, addresses;
  for (const HostPattern& pattern : hosts) {
    for (const std::string& name : names_for(pattern.host)) {
      if (const auto address = IpAddress::parse(name)) {
        addresses.insert(on_the_wire(*address).append(address->wire().size(), '\xff'));
      } else {
        names.insert(name.substr(name.starts_with("*.") ? 2 : 0));
      }
    }
  }
  if (names.empty()) names.insert("invalid");
  const auto subtree = [](DerTag kind, const std::string& base) {
    return der(kDerSequence, der(kind, base));
  };
  std::string permitted;
  for (const auto& name : names) permitted += subtree(kDnsNameField, name);
  for (const auto& address : addresses) permitted += subtree(kAddressField, address);
  const std::string no_address = der(kExcludedField, subtree(kAddressField, std::string(8, '\0')),
                                     subtree(kAddressField, std::string(32, '\0')));
  return der(kDerSequence, der(kPermittedField, permitted), addresses.empty() ? no_address : "");
}

}  // namespace

Authority::CurveKey Authority::make_key() {
  // OpenSSL's own generator is among its providers, and is seeded from the same source.
  static const RAND_METHOD from_kernel{.bytes = fill_from_kernel, .status = [] { return 1; }};
  from_openssl(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr));
  from_openssl(RAND_set_rand_method(&from_kernel));
  CurveKey key(from_openssl(EC_KEY_new_by_curve_name(NID_X9_62_prime256v1)));
  from_openssl(EC_KEY_generate_key(key.get()));
  return key;
}

Authority::Authority(std::vector<HostPattern> hosts)
    : hosts_(std::move(hosts)), key_(make_key()), key_id_(random_bytes(20)) {
  // A sandbox inside another trusts two of these, which clients tell apart by name.
  name_ = common_name("Cordon run " + hex(key_id_.substr(0, 8)));
  constexpr std::string_view kSignsCertificates = "\x01\x06";
  // The constraints are not critical, so that a client which cannot parse one name still works.
  certificate_ = sign(name_, key_.get(),
                      concat(extension(NID_basic_constraints,
                                       der(kDerSequence, kDerTrue, der(kDerInteger, "\0"sv)), true),
                             extension(NID_key_usage, der(kDerBits, kSignsCertificates), true),
                             extension(NID_subject_key_identifier, der(kDerOctets, key_id_)),
                             extension(NID_name_constraints, name_constraints(hosts_))));
}

void Authority::vouch_for(const std::string& host, SSL* connection) {
  if (std::ranges::none_of(hosts_, [&](const HostPattern& own) { return own.covers(host); })) {
    throw std::runtime_error("the run's authority does not sign for that host");
  }
  if (!wrapped_server_key_) {
    server_key_ = make_key();
    wrapped_server_key_.reset(from_openssl(EVP_PKEY_new()));
    from_openssl(EVP_PKEY_set1_EC_KEY(wrapped_server_key_.get(), server_key_.get()));
  }
  if (issued_.size() >= kMostIssued) issued_.clear();
  Certificate& issued = issued_[host];
  if (!issued) {
    std::string names;
    for (const std::string& name : names_for(host)) {
      const auto address = IpAddress::parse(name);
      names += address ? der(kAddressField, on_the_wire(*address)) : der(kDnsNameField, name);
    }
    constexpr std::string_view kSignsHandshakes = "\x07\x80";
    issued = certificate_from(sign(
        common_name("Cordon relay"), server_key_.get(),
        concat(
            extension(NID_basic_constraints, der(kDerSequence), true),
            extension(NID_key_usage, der(kDerBits, kSignsHandshakes), true),
            extension(NID_ext_key_usage, der(kDerSequence, identifier_of(NID_server_auth))),
            extension(NID_authority_key_identifier, der(kDerSequence, der(kKeyIdField, key_id_))),
            extension(NID_subject_alt_name, der(kDerSequence, names)))));
  }
  from_openssl(SSL_use_certificate(connection, from_openssl(issued.get())));
  from_openssl(SSL_use_PrivateKey(connection, wrapped_server_key_.get()));
}

std::string Authority::sign(std::string_view subject, const EC_KEY* key,
                            std::string_view extensions) const {
  std::array<uint8_t, 128> buffer{};
  uint8_t* end = buffer.data();
  const auto as_bits = [&](int size) {
    end = buffer.data();
    return der(kDerBits, "\0"sv,
               std::string_view(reinterpret_cast<char*>(end), from_openssl(std::max(size, 0))));
  };
  const std::string algorithm = der(kDerSequence, identifier_of(NID_ecdsa_with_SHA256));
  const std::string curve = der(kDerSequence, identifier_of(NID_X9_62_id_ecPublicKey),
                                identifier_of(NID_X9_62_prime256v1));
  // It is good for as long as the key exists, whatever the clock inside says.
  const std::string validity =
      der(kDerSequence, der(kDerShortTime, "700102000000Z"), der(kDerLongTime, "99991231235959Z"));
  const std::string body =
      der(kDerSequence, der(kVersionField, der(kDerInteger, "\2")),
          der(kDerInteger, "\1", random_bytes(16)), algorithm, name_, validity, subject,
          der(kDerSequence, curve, as_bits(i2o_ECPublicKey(key, &end))),
          der(kExtensionsField, der(kDerSequence, extensions)));

  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256_CTX hash;
  SHA256_Init(&hash);
  SHA256_Update(&hash, body.data(), body.size());
  SHA256_Final(digest.data(), &hash);
  BIGNUM *inverse = nullptr, *point = nullptr;
  from_openssl(ECDSA_sign_setup(key_.get(), nullptr, &inverse, &point));
  const Owned<BIGNUM, BN_clear_free> owned_inverse(inverse), owned_point(point);
  const Owned<ECDSA_SIG, ECDSA_SIG_free> signature(
      from_openssl(ECDSA_do_sign_ex(digest.data(), digest.size(), inverse, point, key_.get())));
  return der(kDerSequence, body, algorithm, as_bits(i2d_ECDSA_SIG(signature.get(), &end)));
}

}  // namespace cordon
