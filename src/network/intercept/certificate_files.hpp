#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

// The files in which programs keep the certificates that they trust. A single one is in DER.
namespace cordon {

// Returns where this host keeps all of them in one file, or "" if it does not.
std::string system_bundle_path();

// Returns "" if it is not a regular file. `room` more bytes can be appended without a copy.
std::string read_certificate_file(const std::string& path, size_t room);

Strings certificates_in_pem(std::string_view text);
std::string as_pem(std::string_view certificate);

// Returns a store that Java reads, with `certificate` and those of `store`. That is one of Java's
// own, in JKS or in PKCS12 with no password, or else PEM.
std::string java_store_with(std::string store, std::string_view certificate);

}  // namespace cordon
