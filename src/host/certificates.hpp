#pragma once

#include <string_view>

// Tells files of certificates from files of keys, by their bytes: PEM, and Java's JKS and PKCS12.
namespace cordon {

bool holds_certificates(std::string_view content);
bool holds_a_key(std::string_view content);

}  // namespace cordon
