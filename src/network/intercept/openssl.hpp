#pragma once

// The run's authority uses OpenSSL's older calls for curves and digests. The newer ones first load
// its providers, which takes several times as long as the rest of a start.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/ssl.h>

#include <memory>
#include <stdexcept>
#include <string_view>

namespace cordon {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};
template <typename Object, auto Free>
using Owned = std::unique_ptr<Object, FreeWith<Free>>;

using TlsContext = Owned<SSL_CTX, SSL_CTX_free>;
using Certificate = Owned<X509, X509_free>;

// Returns the result of a call that gives 0 or null on failure.
template <typename Result>
Result from_openssl(Result result) {
  if (!result) throw std::runtime_error("a call to OpenSSL failed");
  return result;
}

inline const uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

// Returns null if it is not a certificate.
inline Certificate certificate_from(std::string_view der) {
  const uint8_t* start = bytes_of(der);
  return Certificate(d2i_X509(nullptr, &start, static_cast<long>(der.size())));
}

}  // namespace cordon
