#pragma once

#include "base/fd.hpp"
#include "host/caller.hpp"
#include "network/intercept/openssl.hpp"

namespace cordon {

// The authorities that vouch for real hosts: the system's, and those that the caller's
// SSL_CERT_FILE and SSL_CERT_DIR add. The caller's files are read at once, before the command could
// change them.
class HostTrust {
 public:
  explicit HostTrust(const Caller& caller);

  // Makes connections from this context fail unless one of them vouches for the server.
  void require_in(SSL_CTX* context);

 private:
  void load_issuers_of(X509* certificate, X509_STORE* store);

  Fd system_bundle_;  // read when it is first needed
  Strings files_;
  Strings unloaded_;  // in DER
};

}  // namespace cordon
