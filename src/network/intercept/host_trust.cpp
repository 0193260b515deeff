#include "network/intercept/host_trust.hpp"

#include <set>

#include "base/file.hpp"
#include "base/path.hpp"
#include "network/intercept/certificate_files.hpp"

namespace cordon {

HostTrust::HostTrust(const Caller& caller) {
  const std::string bundle = system_bundle_path();
  std::set<std::string> paths{std::string(caller.variable("SSL_CERT_FILE").value_or(""))};
  for (const auto folder : split(caller.variable("SSL_CERT_DIR").value_or(""), ':')) {
    if (folder == parent_path(bundle)) continue;
    for (const auto& name : list_folder(std::string(folder))) {
      // Like OpenSSL, it reads only the names that `openssl rehash` makes.
      if (name.find_first_not_of("0123456789abcdef.") == kNotFound) {
        paths.insert(join_path(folder, name));
      }
    }
  }
  paths.erase("");
  paths.erase(bundle);
  if (!bundle.empty()) system_bundle_ = open_file(bundle, O_RDONLY);
  for (const std::string& path : paths) files_.push_back(read_if_regular(path).value_or(""));
}

void HostTrust::require_in(SSL_CTX* context) {
  if (system_bundle_) files_.push_back(read_all(std::exchange(system_bundle_, {}).get()));
  for (const std::string& text : std::exchange(files_, {})) {
    for (std::string& one : certificates_in_pem(text)) unloaded_.push_back(std::move(one));
  }
  const auto verify = [](X509_STORE_CTX* chain, void* self) noexcept {
    auto& trust = *static_cast<HostTrust*>(self);
    X509_STORE* store = X509_STORE_CTX_get0_store(chain);
    const STACK_OF(X509)* sent = X509_STORE_CTX_get0_untrusted(chain);
    for (int at = 0; at < sk_X509_num(sent); ++at) {
      trust.load_issuers_of(sk_X509_value(sent, at), store);
    }
    return X509_verify_cert(chain) == 1 ? 1 : 0;
  };
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context, verify, this);
}

// OpenSSL takes a tenth of a second to parse a system's authorities, so it gets only those that
// hold the issuer's name. Leaving one out can only make a check fail.
void HostTrust::load_issuers_of(X509* certificate, X509_STORE* store) {
  const uint8_t* bytes = nullptr;
  size_t size = 0;
  if (X509_NAME_get0_der(X509_get_issuer_name(certificate), &bytes, &size) != 1) return;
  const std::string_view issuer(reinterpret_cast<const char*>(bytes), size);
  const auto lacks_name = [&](const std::string& one) {
    return !memmem(one.data(), one.size(), issuer.data(), issuer.size());
  };
  const auto first = std::partition(unloaded_.begin(), unloaded_.end(), lacks_name);
  const Strings found(first, unloaded_.end());
  unloaded_.erase(first, unloaded_.end());
  for (const std::string& one : found) {
    const Certificate parsed = certificate_from(one);
    if (parsed && X509_STORE_add_cert(store, parsed.get()) == 1)
      load_issuers_of(parsed.get(), store);
  }
}

}  // namespace cordon
