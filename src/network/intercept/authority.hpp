#pragma once

#include <map>

#include "network/intercept/openssl.hpp"
#include "policy/hosts.hpp"

namespace cordon {

// A certificate authority for one run. Its key is made in this process and never written out. It
// signs only for `hosts`, and its own certificate says so, for clients to check.
class Authority {
 public:
  explicit Authority(std::vector<HostPattern> hosts);

  // This is in DER.
  const std::string& certificate() const { return certificate_; }
  // Gives a server's side of TLS a certificate and key for the host. Throws if it is not one of
  // `hosts`.
  void vouch_for(const std::string& host, SSL* connection);

 private:
  using CurveKey = Owned<EC_KEY, EC_KEY_free>;

  static CurveKey make_key();
  std::string sign(std::string_view subject, const EC_KEY* key, std::string_view extensions) const;

  std::vector<HostPattern> hosts_;
  CurveKey key_;
  std::string name_, key_id_, certificate_;
  CurveKey server_key_;
  Owned<EVP_PKEY, EVP_PKEY_free> wrapped_server_key_;
  std::map<std::string, Certificate> issued_;
};

}  // namespace cordon
