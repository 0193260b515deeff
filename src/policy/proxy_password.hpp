#pragma once

#include <string>
#include <string_view>

#include "policy/policy.hpp"

namespace cordon {

// Hides the proxy's password, for printing and for digests. A digest would let anyone test guesses.
inline Policy without_password(Policy policy) {
  auto& proxy = policy.network.proxy;
  const size_t end = proxy ? proxy->rfind('@') : std::string::npos;
  if (end == std::string::npos) return policy;
  const size_t scheme = proxy->find("://");
  const size_t login = scheme < end ? scheme + 3 : 0;
  // A login with no colon is a token.
  const size_t colon = proxy->find(':', login);
  const size_t start = colon < end ? colon + 1 : login;
  proxy->replace(start, end - start, "***");
  return policy;
}

// Whether USER:PASSWORD is what without_password() leaves.
inline bool lacks_its_password(std::string_view credentials) {
  return credentials == "***:" || credentials.ends_with(":***");
}

}  // namespace cordon
